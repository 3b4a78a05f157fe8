//! How manifests are rendered.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::cluster::ClusterFlags;
use crate::config::model::KustomizeRenderer;
use crate::render::Options;
use crate::transform::Placement;

type Pairs = Vec<(String, String)>;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Manifests")]
pub struct LabelFlags {
    /// Labels to add to workloads and Services
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = labels)]
    label: Vec<Pairs>,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Manifests")]
pub struct SetFlags {
    /// Values for `# from-param:` fields and for Helm charts
    #[arg(long, value_name = "KEY=VALUE", value_parser = values)]
    set: Vec<Pairs>,
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Manifests")]
pub struct RenderFlags {
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    set: SetFlags,
    /// File of KEY=VALUE lines, weaker than --set
    #[arg(long, value_name = "FILE")]
    set_value_file: Option<PathBuf>,
    /// File of `allow` and `deny` rules, stronger than the config's resourceSelector
    #[arg(long, value_name = "FILE")]
    resource_selector_rules_file: Option<PathBuf>,
    /// Keep pods on the nodes whose platform their built images have
    #[arg(long)]
    enable_platform_node_affinity: bool,
    /// Let pods whose built images have linux/arm64 onto GKE's tainted Arm nodes
    #[arg(long)]
    enable_gke_arm_node_toleration: bool,
    /// What builds kustomizations [default: native]
    #[arg(long, value_name = "RENDERER")]
    kustomize_renderer: Option<KustomizeRenderer>,
    /// Program to run in place of the kustomize on PATH
    #[arg(long, value_name = "PROGRAM")]
    kustomize_binary: Option<PathBuf>,
}

impl LabelFlags {
    pub fn merged(&self) -> BTreeMap<String, String> {
        BTreeMap::from_iter(self.label.concat())
    }
}

impl SetFlags {
    pub fn merged(&self) -> BTreeMap<String, String> {
        BTreeMap::from_iter(self.set.concat())
    }
}

impl RenderFlags {
    pub fn placement(&self) -> Option<Placement> {
        Placement::new(
            self.enable_platform_node_affinity,
            self.enable_gke_arm_node_toleration,
        )
    }

    pub fn options(&self, cluster: &ClusterFlags) -> Options {
        Options {
            namespace: cluster.namespace.clone().filter(|name| !name.is_empty()),
            access: cluster.access(),
            labels: self.labels.merged(),
            set: self.set.merged(),
            placement: self.placement(),
            set_value_file: self.set_value_file.clone(),
            selector_file: self.resource_selector_rules_file.clone(),
            kustomize_renderer: self.kustomize_renderer,
            kustomize_binary: self.kustomize_binary.clone(),
            ..Options::default()
        }
    }
}

/// `a=1,b`: a label may have no value.
fn labels(text: &str) -> Result<Pairs, String> {
    let pair = |item: &str| match item.split_once('=').unwrap_or((item, "")) {
        ("", _) => Err("a label needs a key".to_owned()),
        (key, value) => Ok((key.to_owned(), value.to_owned())),
    };
    text.split(',')
        .filter(|item| !item.is_empty())
        .map(pair)
        .collect()
}

/// `a=1,b=[x,y]`: a comma starts a new pair only before another `KEY=`.
fn values(text: &str) -> Result<Pairs, String> {
    // Skaffold reads the value as CSV, so its scripts put a pair that has commas in quotes.
    let quoted = text.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    if let Some((key, value)) = quoted.and_then(|pair| pair.split_once('='))
        && !value.replace("\"\"", "").contains('"')
    {
        return Ok(vec![(key.into(), value.replace("\"\"", "\""))]);
    }
    let mut pairs = Pairs::new();
    for item in text.split(',') {
        match (item.split_once('='), pairs.last_mut()) {
            (Some((key, value)), _) if !key.is_empty() => pairs.push((key.into(), value.into())),
            (_, Some((_, value))) => value.extend([",", item]),
            (_, None) => return Err("expected KEY=VALUE".to_owned()),
        }
    }
    Ok(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_part_pairs_but_not_lists() {
        let expected = [("a", "1=2"), ("b", "[x,y]"), ("c", "")];
        let expected = expected.map(|(key, value)| (key.to_owned(), value.to_owned()));
        assert_eq!(values("a=1=2,b=[x,y],c=").unwrap(), expected);
        assert!(values("a").is_err());
        assert!(labels("a,=1").is_err());
    }
}
