//! Checks Helm, and renders the project to learn its kinds and files. No hook runs.

use std::sync::Arc;

use futures::future::OptionFuture;

use super::machine::Findings;
use super::{Args, programs};
use crate::commands::flags::cluster::ClusterFlags;
use crate::commands::flags::images::artifacts;
use crate::config::model::Hooks;
use crate::config::{Module, Project};
use crate::error::{Code, Error, Result};
use crate::event::{Check, Reporter};
use crate::helm::{Access, Helm};
use crate::image::{Images, Reference};
use crate::manifest::Object;
use crate::render::{self, Rendered, Renderer};

pub struct Manifests {
    pub rendered: Rendered,
    /// The objects of Helm releases, each with the namespace that its release names.
    pub in_releases: Vec<(Arc<Object>, Option<String>)>,
}

pub async fn check(
    args: &Args,
    project: Option<&Project>,
    flags: &ClusterFlags,
) -> (Findings, Option<Manifests>) {
    let mut findings = Findings::default();
    let Some(project) = project else {
        findings.checks.push(helm(args).await.at_most_a_warning());
        return (findings, None);
    };
    let renderer = |template_releases| {
        Renderer::new(render::Options {
            offline: true,
            template_releases,
            ..args.render.options(flags)
        })
    };
    let mut plain = renderer(false);
    let rendering = render(project, &mut plain, renderer(true));
    let rendering = args
        .limit()
        .tripled()
        .on("they were not rendered", Box::pin(rendering));
    let has_charts = project.modules.iter().any(has_charts);
    let (of_helm, manifests) = tokio::join!(
        OptionFuture::from(has_charts.then(|| helm(args))),
        rendering
    );
    let lacks_helm = of_helm
        .as_ref()
        .is_some_and(|it| it.code == Some(Code::ProgramMissing.name()));
    findings.checks.extend(of_helm);
    findings.inputs = plain.inputs();
    let manifests = manifests.inspect_err(|error| {
        let has_hooks_or_lookups = |module: &Module| {
            let manifests = &module.config.manifests;
            manifests.hooks != Hooks::default() || !manifests.flux.is_empty()
        };
        findings.checks.push(match error.code() {
            Code::ProgramMissing if lacks_helm => Check::skipped("manifests", "they need helm"),
            Code::Timeout => Check::warning("manifests", error),
            _ if has_charts || project.modules.iter().any(has_hooks_or_lookups) => {
                let check = Check::warning("manifests", error);
                check.also_hint("this was without hooks and the cluster, so try `devloop render`")
            }
            _ => Check::failed("manifests", error),
        });
    });
    (findings, manifests.ok())
}

fn has_charts(module: &Module) -> bool {
    let (manifests, deploy) = (&module.config.manifests, &module.config.deploy);
    manifests.helm.iter().any(|it| !it.releases.is_empty())
        || deploy.helm.iter().any(|it| !it.releases.is_empty())
}

async fn helm(args: &Args) -> Check {
    let helm = Helm::new(Access::default());
    let version = args
        .limit()
        .on("it did not answer", helm.major_version())
        .await;
    programs::checked(
        "helm",
        "helm",
        version.map(|it| format!("Helm {it} is installed")),
    )
}

async fn render(
    project: &Project,
    plain: &mut Renderer,
    mut with_charts: Renderer,
) -> Result<Manifests> {
    let mut project = project.clone();
    for module in &mut project.modules {
        module.config.manifests.hooks = Hooks::default();
    }
    let (images, silent) = (placeholders(&project)?, Reporter::default());
    let rendered = plain.render(&project, &images, &silent).await?;
    let releases = Vec::from_iter(rendered.modules.iter().flat_map(|module| &module.releases));
    let mut in_releases = Vec::new();
    if !releases.is_empty() {
        let everything = with_charts.render(&project, &images, &silent).await?;
        for object in everything.objects().filter(|object| !is_helm_test(object)) {
            let entry = with_charts.entry_of(object);
            let release = releases.iter().find(|release| release.at == entry);
            in_releases.extend(release.map(|release| (object.clone(), release.namespace.clone())));
        }
    }
    Ok(Manifests {
        rendered,
        in_releases,
    })
}

/// A chart may insist on a tag or a digest, and the real ones take a build.
fn placeholders(project: &Project) -> Result<Images> {
    let digest = format!("sha256:{}", "0".repeat(64));
    let image = |name: &str| {
        let image = Reference::parse(name)?.with_tag("diagnose")?;
        Ok::<_, Error>((name.to_owned(), image.pinned(&digest)))
    };
    artifacts(project).map(image).collect()
}

fn is_helm_test(object: &Object) -> bool {
    let events = object.body["metadata"]["annotations"]["helm.sh/hook"].as_str();
    events.is_some_and(|events| events.split(',').all(|it| it.trim().starts_with("test")))
}
