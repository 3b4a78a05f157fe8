//! Moves image names under the user's own registry, to the same names that Skaffold gives.

use super::reference::{Reference, is_domain};
use crate::error::Result;

const MAX_NAME_LENGTH: usize = 255;

/// An empty `repo` leaves every name alone.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DefaultRepo {
    pub repo: String,
    /// The registry takes nested names. Google's always do.
    pub multi_level: bool,
}

impl DefaultRepo {
    pub fn apply(&self, image: &Reference) -> Result<Reference> {
        let repo = self.repo.trim_end_matches('/');
        if image.name.starts_with(repo) {
            return Ok(image.clone());
        }
        let name: String = format!("{repo}/{}", self.below_repo(&image.name))
            .chars()
            .take(MAX_NAME_LENGTH)
            .collect();
        Reference::parse(
            &Reference {
                name,
                ..image.clone()
            }
            .to_string(),
        )
        .map_err(|error| error.note(format!("the default repo is `{repo}`")))
    }

    fn below_repo(&self, name: &str) -> String {
        let project = host_and_project(self.repo.trim_end_matches('/'));
        if !(self.multi_level || project.contains("gcr.io") || project.contains("-docker.pkg.dev"))
        {
            return name.replace(['/', '.', ':', '@'], "_");
        }
        let shared = name
            .strip_prefix(project)
            .filter(|_| host_and_project(name) == project);
        shared.unwrap_or(name).to_owned()
    }
}

/// The leading `host/project/`, where the project could be a Google Cloud project id; else empty.
fn host_and_project(name: &str) -> &str {
    const ID_LENGTHS: std::ops::RangeInclusive<usize> = 6..=30;
    let Some((host, rest)) = name.split_once('/').filter(|(host, _)| is_domain(host)) else {
        return "";
    };
    let in_id = |c: &char| c.is_ascii_lowercase() || c.is_ascii_digit() || *c == '-';
    let id: String = rest
        .chars()
        .take_while(in_id)
        .take(*ID_LENGTHS.end())
        .collect();
    let id = id.trim_end_matches('-');
    if !ID_LENGTHS.contains(&id.len()) || !id.starts_with(|c: char| c.is_ascii_lowercase()) {
        return "";
    }
    let slash = rest
        .strip_prefix(id)
        .is_some_and(|after| after.starts_with('/'));
    name.get(..host.len() + 1 + id.len() + usize::from(slash))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_move_under_the_repo() {
        let cases = [
            ("", false, "a/b:1", "a/b:1"),
            ("reg.test/me", false, "reg.test/me/app", "reg.test/me/app"),
            (
                "reg.test/me/",
                false,
                "host:5/x.y/app:v1",
                "reg.test/me/host_5_x_y_app:v1",
            ),
            ("reg.test/me", true, "team/app", "reg.test/me/team/app"),
            (
                "gcr.io/my-project",
                false,
                "gcr.io/their-project/app",
                "gcr.io/my-project/gcr.io/their-project/app",
            ),
            (
                "gcr.io/my-project/dev",
                false,
                "gcr.io/my-project/app",
                "gcr.io/my-project/dev/app",
            ),
            ("gcr.io/short", false, "team/app", "gcr.io/short/team_app"),
        ];
        for (repo, multi_level, image, expected) in cases {
            let repo = DefaultRepo {
                repo: repo.into(),
                multi_level,
            };
            assert_eq!(
                repo.apply(&Reference::parse(image).unwrap())
                    .unwrap()
                    .to_string(),
                expected
            );
        }
    }

    #[test]
    fn a_repo_that_is_no_name_is_refused() {
        let repo = DefaultRepo {
            repo: "https://reg.test".into(),
            multi_level: false,
        };
        assert!(repo.apply(&Reference::parse("app").unwrap()).is_err());
    }
}
