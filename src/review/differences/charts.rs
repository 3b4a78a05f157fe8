//! The differences in `manifests.helm` and `deploy.helm`.

use super::{Differences, in_bucket, plain_text};
use crate::config::Module;
use crate::config::model::Release;
use crate::error::Error;
use crate::helm::differs_from_plain_set;
use crate::location::Location;
use crate::yaml::{self, Dialect, Node, Style, Value};

pub fn compare(module: &Module, all: &mut Differences) {
    let config = &module.config;
    let installer = config.deploy.helm.as_ref();
    // As in Skaffold, the releases under `manifests.helm` take the place of any others.
    let (section, releases) = match (&config.manifests.helm, installer) {
        (Some(helm), _) if !helm.releases.is_empty() => ("manifests.helm", &helm.releases),
        (_, Some(helm)) => ("deploy.helm", &helm.releases),
        _ => return,
    };
    let mut differs = |at: &Location, message: &str, hint: &str| {
        all.deliberate.push(Error::new(message).at(at).hint(hint));
    };
    if let [_, second, ..] = &releases[..]
        && installer.is_some_and(|helm| helm.concurrency.is_none())
    {
        differs(
            &second.name.at,
            "releases install side by side, where Skaffold installs one at a time",
            "give them an order with `dependsOn`, or set `deploy.helm.concurrency: 1`",
        );
    }
    for (index, release) in releases.iter().enumerate() {
        let (name, path) = (&release.name, format!("{section}.releases.{index}"));
        if installer.is_none() {
            differs(
                &name.at,
                &format!(
                    "`{name}` also gets its `crds/`, its namespace and the cluster's capabilities, and no delete hooks"
                ),
                "see the objects with `devloop diff`; `--skip-crds` in `flags.template` leaves out the CRDs",
            );
        } else if release
            .upgrade_on_change
            .unwrap_or(release.chart_path.is_some())
        {
            differs(
                &name.at,
                &format!(
                    "the release `{name}` is upgraded, and its hooks run, only when it has changed"
                ),
                "put work that every deploy needs under `deploy.helm.hooks`",
            );
        }
        if let Some(chart) = release
            .chart_path
            .as_ref()
            .filter(|_| builds_dependencies(module, release))
        {
            differs(
                &chart.at,
                "the chart's dependencies are built outside the project: `charts/` and `Chart.lock` are not written",
                "run `helm dependency update` yourself to write them",
            );
        }
        if let Some(version) = module
            .written(&format!("{path}.version"))
            .filter(|it| ends_in_zero(it))
        {
            differs(
                &version.at,
                "this version keeps its last zero, where Skaffold may read it as a number",
                "put it in quotes",
            );
        }
        for (field, values) in [
            ("setValues", &release.set_values),
            ("setValueTemplates", &release.set_value_templates),
        ] {
            let texts = values.texts.iter();
            let texts = texts.filter(|(key, text)| differs_from_plain_set(key, &plain_text(text)));
            let section = module.place_of(&format!("{path}.{field}"));
            let empty = values.empty.keys().map(|key| (key, section));
            for (key, at) in texts.map(|(key, text)| (key, &text.at)).chain(empty) {
                differs(
                    at,
                    &format!(
                        "the chart gets `{key}` as it is written, where Skaffold changes or drops it"
                    ),
                    "move it to `overrides`, which both tools pass on alike",
                );
            }
        }
    }
    let files = releases.iter().flat_map(|release| &release.values_files);
    all.unsupported.extend(files.filter_map(in_bucket));
}

fn builds_dependencies(module: &Module, release: &Release) -> bool {
    let Some(chart) = release
        .chart_path
        .as_ref()
        .filter(|_| !release.skip_build_dependencies)
    else {
        return false;
    };
    let file = module.path(plain_text(chart)).join("Chart.yaml");
    let documents = yaml::read(&file, Dialect::Kubectl).unwrap_or_default();
    let listed = documents
        .first()
        .and_then(|it| it.get("dependencies")?.as_list());
    listed.is_some_and(|items| !items.is_empty())
}

/// Such as an unquoted `1.10`.
fn ends_in_zero(node: &Node) -> bool {
    let Value::Scalar(scalar) = &node.value else {
        return false;
    };
    let text = &scalar.text;
    scalar.style == Style::Plain
        && text.contains('.')
        && text.ends_with('0')
        && text.parse::<f64>().is_ok()
}
