//! Which image stands for each artifact, and the `{"builds": […]}` file that carries them between commands.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::str::FromStr;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{DefaultRepo, Reference};
use crate::error::{Error, Result};
use crate::location::Location;
use crate::text;

/// An artifact's `image`, as written in the config, to the reference to deploy; in declared order.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Images {
    references: IndexMap<String, Reference>,
    /// By artifact, where they are known.
    platforms: BTreeMap<String, NodePlatforms>,
}

/// Each system with its processor, as the labels of nodes name them.
pub type NodePlatforms = BTreeSet<(String, String)>;

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct BuildsFile {
    /// One for each artifact.
    #[serde(alias = "Builds", deserialize_with = "Option::deserialize")]
    builds: Option<Vec<Build>>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct Build {
    /// The artifact's `image` in the config.
    #[serde(alias = "ImageName")]
    image_name: String,
    /// The whole name of the built image, with its tag and any digest.
    #[serde(alias = "Tag")]
    tag: String,
}

impl Images {
    pub fn insert(&mut self, artifact: impl Into<String>, image: Reference) {
        self.references.insert(artifact.into(), image);
    }

    pub fn get(&self, artifact: &str) -> Option<&Reference> {
        self.references.get(artifact)
    }

    pub fn set_platforms(&mut self, artifact: &str, platforms: NodePlatforms) {
        if !platforms.is_empty() {
            self.platforms.insert(artifact.to_owned(), platforms);
        }
    }

    pub fn platforms(&self, artifact: &str) -> Option<&NodePlatforms> {
        self.platforms.get(artifact)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Reference)> {
        self.references
            .iter()
            .map(|(artifact, image)| (artifact.as_str(), image))
    }

    pub fn is_empty(&self) -> bool {
        self.references.is_empty()
    }

    /// The artifact and image that replace `written` in a manifest. Its tag does not count, and an
    /// image that is pinned by digest is never replaced.
    pub fn replacing(&self, written: &str) -> Option<(&str, &Reference)> {
        let written = Reference::parse(written)
            .ok()
            .filter(|image| image.digest.is_none())?;
        self.iter().find(|(artifact, _)| {
            artifact
                .strip_prefix("ko://")
                .unwrap_or(artifact)
                .eq_ignore_ascii_case(&written.name)
        })
    }

    /// Images that were built elsewhere. The file (`-` is stdin) wins over `listed`; `tag` replaces
    /// every tag, and gives one to each of `artifacts` that has no image yet.
    pub fn given<'a>(
        artifacts: impl IntoIterator<Item = &'a str>,
        listed: &[GivenImage],
        file: Option<&Path>,
        tag: Option<&str>,
        repo: &DefaultRepo,
    ) -> Result<Self> {
        let mut found: IndexMap<_, _> = artifacts
            .into_iter()
            .map(|name| (name.to_owned(), None))
            .collect();
        found.extend(
            listed
                .iter()
                .map(|given| (given.artifact.clone(), Some(given.image.clone()))),
        );
        if let Some(file) = file {
            found.extend(
                Self::read(file)?
                    .references
                    .into_iter()
                    .map(|(name, image)| (name, Some(image))),
            );
        }
        let named = found.into_iter().map(|(artifact, image)| {
            let image = match (image, tag) {
                (Some(image), None) => image,
                (Some(image), Some(tag)) => image.with_tag(tag)?,
                (None, Some(tag)) => Reference::parse(&artifact)?.with_tag(tag)?,
                (None, None) => {
                    return Err(Error::new(format!("no image was given for the artifact `{artifact}`"))
                        .hint("name one with --build-artifacts, --images or --tag, or use `devloop run` to build it"));
                }
            };
            Ok((artifact, repo.apply(&image)?))
        });
        named.collect()
    }

    /// The text of a `--build-artifacts` file.
    pub fn to_json(&self) -> String {
        let build = |(artifact, image): (&str, &Reference)| Build {
            image_name: artifact.to_owned(),
            tag: image.to_string(),
        };
        serde_json::json!(BuildsFile {
            builds: Some(self.iter().map(build).collect())
        })
        .to_string()
    }

    fn read(file: &Path) -> Result<Self> {
        if file != Path::new("-") {
            return Self::from_json(&text::read(file)?, &Location::of_file(file));
        }
        let (json, at) = text::read_stdin()?;
        Self::from_json(&json, &at)
    }

    fn from_json(json: &str, file: &Location) -> Result<Self> {
        let parsed: BuildsFile = serde_json::from_str(json).map_err(|error| {
            Error::new(format!("this is not a list of built images: {error}"))
                .at(&file.with_text(json).moved_to(error.line(), error.column()))
                .hint("write the file with `devloop build --file-output`")
        })?;
        let image = |build: Build| {
            Ok((
                build.image_name,
                Reference::parse(&build.tag).map_err(|error| error.at(file))?,
            ))
        };
        parsed.builds.into_iter().flatten().map(image).collect()
    }
}

impl FromIterator<(String, Reference)> for Images {
    fn from_iter<T: IntoIterator<Item = (String, Reference)>>(images: T) -> Self {
        Self {
            references: images.into_iter().collect(),
            platforms: BTreeMap::new(),
        }
    }
}

/// One value of `--images`: `ARTIFACT=IMAGE`, or an image that has its artifact's name.
#[derive(Debug, Clone)]
pub struct GivenImage {
    artifact: String,
    image: Reference,
}

impl FromStr for GivenImage {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = text.split_once('=');
        let image = Reference::parse(named.map_or(text, |(_, image)| image))?;
        let artifact = named
            .map_or(image.name.as_str(), |(artifact, _)| artifact)
            .to_owned();
        Ok(Self { artifact, image })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(values: &[&str]) -> Vec<GivenImage> {
        values.iter().map(|value| value.parse().unwrap()).collect()
    }

    #[test]
    fn the_file_wins_over_the_list_and_declared_order_stays() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, r#"{"builds":[{"imageName":"b","tag":"b:file"}]}"#).unwrap();
        let listed = listed(&["b:listed", "a=other:1"]);
        let images = Images::given(
            ["a", "b"],
            &listed,
            Some(file.path()),
            None,
            &DefaultRepo::default(),
        )
        .unwrap();
        assert_eq!(
            images.to_json(),
            r#"{"builds":[{"imageName":"a","tag":"other:1"},{"imageName":"b","tag":"b:file"}]}"#
        );
    }

    #[test]
    fn an_artifact_needs_an_image_or_a_tag() {
        let repo = DefaultRepo {
            repo: "reg.test".into(),
            multi_level: false,
        };
        assert!(Images::given(["a"], &[], None, None, &repo).is_err());
        let images = Images::given(["a"], &listed(&["b:1"]), None, Some("v2"), &repo).unwrap();
        let all: Vec<_> = images.iter().map(|(_, image)| image.to_string()).collect();
        assert_eq!(all, ["reg.test/a:v2", "reg.test/b:v2"]);
    }

    #[test]
    fn a_manifest_image_matches_by_name_alone() {
        let images = Images::given(
            [],
            &listed(&["app:new", "ko://x.test/Cmd=k:1"]),
            None,
            None,
            &DefaultRepo::default(),
        )
        .unwrap();
        let pinned = format!("app@sha256:{}", "0".repeat(64));
        for (written, matches) in [
            ("app:old", true),
            ("ko://x.test/Cmd", true),
            ("library/app", false),
            (&pinned, false),
        ] {
            assert_eq!(images.replacing(written).is_some(), matches, "{written}");
        }
    }

    #[test]
    fn a_broken_file_is_refused_with_its_place() {
        let at = Location::of_file("b.json");
        assert!(
            Images::from_json("{\n\"builds\": 3}", &at)
                .unwrap_err()
                .to_string()
                .starts_with("b.json:2:")
        );
        assert!(Images::from_json("{}", &at).is_err());
        assert!(
            Images::from_json(r#"{"builds":null}"#, &at)
                .unwrap()
                .is_empty()
        );
    }
}
