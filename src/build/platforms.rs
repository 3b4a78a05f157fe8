//! Which systems and processors an image is built for.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::config::model::Text;
use crate::error::{Error, Result};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Platform {
    os: String,
    architecture: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<String>,
}

impl Platform {
    /// What this machine's engine builds for by default.
    pub fn native() -> Self {
        Self::new("linux", std::env::consts::ARCH, None)
    }

    fn new(os: &str, architecture: &str, variant: Option<&str>) -> Self {
        let architecture = match architecture {
            "x86_64" | "x86-64" => "amd64",
            "aarch64" => "arm64",
            "i386" | "x86" => "386",
            other => other,
        };
        Self {
            os: os.to_owned(),
            architecture: architecture.to_owned(),
            variant: variant.map(str::to_owned),
        }
    }

    pub fn suits(&self, other: &Self) -> bool {
        let variants = self.variant.as_ref().zip(other.variant.as_ref());
        self.os == other.os
            && self.architecture == other.architecture
            && variants.is_none_or(|(own, other)| own == other)
    }

    pub fn node_labels(&self) -> (String, String) {
        (self.os.clone(), self.architecture.clone())
    }

    pub fn is_windows(&self) -> bool {
        self.os == "windows"
    }

    /// The arguments by which BuildKit tells a Dockerfile of it. `prefix` is `TARGET` or `BUILD`.
    pub fn arguments(&self, prefix: &str) -> impl Iterator<Item = (String, String)> + use<> {
        let values = [
            ("PLATFORM", self.to_string()),
            ("OS", self.os.clone()),
            ("ARCH", self.architecture.clone()),
            ("VARIANT", self.variant.clone().unwrap_or_default()),
        ];
        let named = values.map(|(name, value)| (format!("{prefix}{name}"), value));
        named.into_iter()
    }

    pub fn parse_all(written: &[Text]) -> Result<Vec<Self>> {
        let named = written.iter().filter(|text| text.as_str() != "all");
        named
            .map(|text| text.parse().map_err(|error: Error| error.at(&text.at)))
            .collect()
    }

    pub fn list(platforms: &[Self]) -> String {
        platforms
            .iter()
            .map(Self::to_string)
            .collect::<Vec<_>>()
            .join(",")
    }
}

impl FromStr for Platform {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lowered = text.to_ascii_lowercase();
        let is_word = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        };
        let parts: Vec<_> = lowered.split('/').collect();
        match parts[..] {
            _ if !parts.iter().all(|part| is_word(part)) => None,
            [os @ ("linux" | "windows")] => Some(Self::new(os, std::env::consts::ARCH, None)),
            [architecture] => Some(Self::new("linux", architecture, None)),
            [os, architecture] => Some(Self::new(os, architecture, None)),
            [os, architecture, variant] => Some(Self::new(os, architecture, Some(variant))),
            _ => None,
        }
        .ok_or_else(|| {
            Error::new(format!("`{text}` is not a platform"))
                .hint("write it like linux/amd64 or linux/arm/v7")
        })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os, self.architecture)?;
        self.variant
            .iter()
            .try_for_each(|variant| write!(f, "/{variant}"))
    }
}

/// Those of `wanted` that `allowed` permits. An empty list stands for no wish, or no limit.
/// `None` if nothing is left.
pub fn narrow(wanted: &[Platform], allowed: &[Platform]) -> Option<Vec<Platform>> {
    if wanted.is_empty() || allowed.is_empty() {
        return Some([wanted, allowed].concat());
    }
    let common: Vec<_> = wanted
        .iter()
        .filter(|platform| allowed.iter().any(|other| other.suits(platform)))
        .cloned()
        .collect();
    (!common.is_empty()).then_some(common)
}

/// Keeps this machine's own, or else the first.
pub fn keep_one(platforms: &mut Vec<Platform>) {
    platforms.sort_by_key(|platform| !platform.suits(&Platform::native()));
    platforms.truncate(1);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(list: &str) -> Vec<Platform> {
        list.split_terminator(',')
            .map(|text| text.parse().unwrap())
            .collect()
    }

    #[test]
    fn wishes_narrow_to_what_is_allowed() {
        let cases = [
            ("", "linux/arm64", Some("linux/arm64")),
            ("Linux/x86_64,linux/arm/v7", "arm", Some("linux/arm/v7")),
            ("linux/amd64", "", Some("linux/amd64")),
            ("linux/arm/v6", "linux/arm/v7", None),
        ];
        for (wanted, allowed, expected) in cases {
            assert_eq!(
                narrow(&parsed(wanted), &parsed(allowed))
                    .map(|left| Platform::list(&left))
                    .as_deref(),
                expected
            );
        }
        for text in ["", "linux/", "--push", "a/b/c/d", "linux/amd64,linux/arm64"] {
            assert!(text.parse::<Platform>().is_err(), "{text}");
        }
    }
}
