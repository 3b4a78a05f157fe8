//! Reads `apiVersion: builtin` objects, which configure the built-in generators and transformers.

use super::field::{Field, Rules};
use super::generate::{self, Generator};
use super::provenance;
use super::resource::Resource;
use super::specs::Spec;
use super::transform::{
    Stage, affix, images, labels, namespace, patches, replacements, replicas, value_add,
};
use crate::error::{Error, Result};

fn settings<'a>(config: &'a Resource, stage: &Stage) -> Result<Field<'a>> {
    let of = &config.id.of;
    if of.api_version() != "builtin" {
        return Err(stage
            .session
            .needs_binary(&config.at, &format!("the plugin {}", of.kind)));
    }
    Ok(Field::root(&config.node, &of.kind, Rules::Plugin))
}

pub fn generate(config: &Resource, stage: &mut Stage) -> Result<()> {
    let (settings, origin) = (settings(config, stage)?, provenance::of_config(config));
    let kind = match &*config.id.of.kind {
        "ConfigMapGenerator" => "ConfigMap",
        "SecretGenerator" => "Secret",
        "IAMPolicyGenerator" => return generate::iam_policy(settings, origin.as_deref(), stage),
        "HelmChartInflationGenerator" => {
            return Err(stage.session.needs_binary(&config.at, "a Helm chart"));
        }
        other => {
            return Err(Error::new(format!("{other} is not a built-in generator"))
                .at(&config.at)
                .hint("use ConfigMapGenerator, SecretGenerator, IAMPolicyGenerator or HelmChartInflationGenerator"));
        }
    };
    Generator {
        kind,
        settings,
        shared_options: None,
        origin,
    }
    .run(stage)
}

pub fn transform(config: &Resource, stage: &mut Stage) -> Result<()> {
    let settings = settings(config, stage)?;
    let given_specs = settings.get("fieldSpecs");
    let specs = Spec::read_all(given_specs)?;
    match &*config.id.of.kind {
        "AnnotationsTransformer" => {
            labels::add(stage, "annotations", settings.get("annotations"), &specs)
        }
        "LabelTransformer" => labels::add(stage, "labels", settings.get("labels"), &specs),
        "HashTransformer" => affix::hash(stage),
        "ImageTagTransformer" => images::set(stage, &[settings.get("imageTag")], &specs),
        "NamespaceTransformer" => namespace::set(
            stage,
            settings.get("metadata").get("namespace"),
            &namespace::Mode::read(settings)?,
            &specs,
        ),
        "PatchJson6902Transformer" => patches::json_6902(stage, settings, "jsonOp"),
        "PatchStrategicMergeTransformer" => patches::strategic(
            stage,
            settings.get("paths"),
            Some(settings.get("patches")),
            None,
        ),
        "PatchTransformer" => patches::either(stage, settings, None),
        kind @ ("PrefixTransformer" | "SuffixTransformer" | "PrefixSuffixTransformer") => {
            if !given_specs.is_set() {
                return Err(settings.error(format!("a {kind} needs `fieldSpecs`")));
            }
            for (side, key) in [
                (affix::Side::Prefix, "Prefix"),
                (affix::Side::Suffix, "Suffix"),
            ] {
                if kind.contains(key) {
                    affix::add(stage, side, settings.get(key), &specs)?;
                }
            }
            Ok(())
        }
        "ReplacementTransformer" => replacements::run(stage, settings.get("replacements")),
        "ReplicaCountTransformer" => replicas::set(stage, settings.get("replica"), &specs),
        "ValueAddTransformer" => value_add::run(stage, settings),
        other => {
            let known = [
                "Annotations",
                "Label",
                "Hash",
                "ImageTag",
                "Namespace",
                "PatchJson6902",
                "PatchStrategicMerge",
                "Patch",
                "Prefix",
                "Suffix",
                "PrefixSuffix",
                "Replacement",
                "ReplicaCount",
                "ValueAdd",
            ]
            .map(|name| format!("{name}Transformer"));
            Err(Error::new(format!("{other} is not a built-in transformer"))
                .at(&config.at)
                .hint(format!("the built-in ones are {}", known.join(", "))))
        }
    }
}
