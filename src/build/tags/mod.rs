//! Names each artifact's image by its tag policy, with the same result as Skaffold.

mod git;
mod input_digest;

pub use input_digest::Counted;
use jiff::Zoned;

use super::artifact::Artifact;
use super::builders::Job;
use super::store::Stores;
use super::{Builder, Options, blocking};
use crate::config::model::{Chosen, CustomTagger, DateTagger, GitTagger, TagPolicy};
use crate::error::{Error, Result};
use crate::event::Warnings;
use crate::image::Reference;
use crate::template::format_time;
use crate::template::{self, Vars};

const DEFAULT_TIME_LAYOUT: &str = "2006-01-02_15-04-05.999_MST";

pub struct Tagger<'a> {
    artifacts: &'a [Artifact],
    options: &'a Options,
    sources: &'a TagSources,
    warnings: &'a Warnings,
}

/// The tags of one batch of builds show the same time and the same state of git.
pub struct TagSources {
    git: git::Git,
    now: jiff::Timestamp,
}

impl TagSources {
    pub fn new(artifacts: &[Artifact]) -> Self {
        let contexts = artifacts.iter().map(|artifact| artifact.context.clone());
        Self {
            git: git::Git::new(contexts.collect()),
            now: jiff::Timestamp::now(),
        }
    }
}

/// Refuses a policy that could never work, before anything is built.
pub fn check(policy: &TagPolicy) -> Result<()> {
    policy
        .git_commit
        .iter()
        .try_for_each(|tagger| git::variant(tagger).map(drop))?;
    policy
        .custom_template
        .iter()
        .flat_map(|custom| &custom.components)
        .try_for_each(|component| check(&component.policy()))
}

impl<'a> Tagger<'a> {
    pub fn new(builder: &'a Builder, sources: &'a TagSources) -> Self {
        Self {
            artifacts: &builder.artifacts,
            options: &builder.options,
            sources,
            warnings: &builder.warnings,
        }
    }

    /// The full name to build. A policy that fails gives `latest`, with a warning.
    pub async fn image(&self, artifact: &Artifact, stores: &Stores<'_>) -> Result<Reference> {
        let image = match &self.options.tag {
            Some(tag) => artifact.reference.with_tag(tag)?,
            None => match self.by_policy(artifact, stores).await {
                Ok(image) => image,
                Err(error) => {
                    self.warn(error);
                    artifact
                        .reference
                        .with_tag(artifact.reference.tag_or_latest())?
                }
            },
        };
        self.options.repo.apply(&image)
    }

    async fn by_policy(&self, artifact: &Artifact, stores: &Stores<'_>) -> Result<Reference> {
        let tag = match &artifact.tag_policy.custom_template {
            Some(custom) => self.composed(custom, artifact, stores).await?,
            None => self.simple(&artifact.tag_policy, artifact, stores).await?,
        };
        if tag.is_empty() {
            Ok(artifact.reference.clone())
        } else {
            artifact.reference.with_tag(&tag)
        }
    }

    async fn simple(
        &self,
        policy: &TagPolicy,
        artifact: &Artifact,
        stores: &Stores<'_>,
    ) -> Result<String> {
        if let Some(tagger) = &policy.git_commit {
            self.sources.git.tag(tagger, &artifact.context).await
        } else if let Some(tagger) = &policy.env_template {
            let variables = Vars::from([("IMAGE_NAME".to_owned(), artifact.name.clone())]);
            // Only a variable that no `default` stands in for is an error; the strict run names it.
            let tag = tagger.template.expand(&variables)?;
            if tag.contains("<no value>") {
                tagger.template.expand_strict(&variables)
            } else {
                Ok(tag)
            }
        } else if let Some(tagger) = &policy.date_time {
            self.time(tagger)
        } else if policy.input_digest.is_some() {
            self.input_digest(artifact, stores).await
        } else {
            Ok(artifact.reference.tag_or_latest().to_owned())
        }
    }

    async fn composed(
        &self,
        custom: &CustomTagger,
        artifact: &Artifact,
        stores: &Stores<'_>,
    ) -> Result<String> {
        let mut values = serde_json::Map::new();
        for field in custom.template.split('.').skip(1).filter_map(|rest| {
            rest.split(|c: char| !c.is_alphanumeric() && c != '_')
                .next()
        }) {
            let own = custom
                .components
                .iter()
                .find(|component| component.name.as_str() == field);
            if let Some(policy) = own
                .map(|component| component.policy())
                .or_else(|| built_in_component(field))
            {
                values.insert(
                    field.to_owned(),
                    self.simple(&policy, artifact, stores).await?.into(),
                );
            }
        }
        template::format(&custom.template, &values.into())
            .map_err(|error| error.at(&custom.template.at))
    }

    fn time(&self, tagger: &DateTagger) -> Result<String> {
        let now = match tagger
            .timezone
            .as_ref()
            .filter(|zone| zone.as_str() != "Local")
        {
            Some(zone) => self
                .sources
                .now
                .in_tz(zone)
                .map_err(|_| Error::new(format!("`{zone}` is not a time zone")).at(&zone.at))?,
            None => Zoned::new(self.sources.now, jiff::tz::TimeZone::system()),
        };
        Ok(format_time(
            tagger
                .format
                .as_ref()
                .map_or(DEFAULT_TIME_LAYOUT, |layout| layout),
            &now,
        ))
    }

    async fn input_digest(&self, artifact: &Artifact, stores: &Stores<'_>) -> Result<String> {
        let own = self.counted(artifact, stores).await?;
        let (mut required, mut pending) = (Vec::new(), vec![artifact]);
        while let Some(next) = pending.pop() {
            for (_, index) in &next.requires {
                required.push(self.counted(&self.artifacts[*index], stores).await?);
                pending.push(&self.artifacts[*index]);
            }
        }
        let working_dir = self.options.working_dir.clone();
        blocking(move || input_digest::digest(&own, &required, &working_dir)).await
    }

    pub async fn counted(
        &self,
        artifact: &Artifact,
        stores: &Stores<'_>,
    ) -> Result<input_digest::Counted> {
        let plan = Job::untagged(artifact, self.options, stores).plan().await?;
        Ok(input_digest::Counted {
            files: plan.counted_in_tag,
            dockerfile: plan.dockerfile,
            context: artifact.context.clone(),
            spelled_from: artifact
                .is_spelled_relative
                .then(|| self.options.working_dir.clone()),
        })
    }

    fn warn(&self, error: Error) {
        let warning = error.about("tagging with `latest`, as the tag policy failed");
        let warning = warning.hint("choose another `build.tagPolicy`, or pass --tag");
        self.warnings.once(&warning);
    }
}

fn built_in_component(name: &str) -> Option<TagPolicy> {
    let mut policy = TagPolicy::default();
    match name {
        "GIT" => policy.git_commit = Some(GitTagger::default()),
        "DATE" => policy.date_time = Some(DateTagger::default()),
        "SHA" => policy.sha256 = Some(Chosen {}),
        "INPUT_DIGEST" => policy.input_digest = Some(Chosen {}),
        _ => return None,
    }
    Some(policy)
}
