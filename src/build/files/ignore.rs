//! Paths that are left out of a build: `.dockerignore`, or an `ignore` list in the config.

use super::pattern::{Dialect, Pattern, alternatives, clean};
use crate::config::model::Text;
use crate::error::{Error, Result};
use crate::location::Location;

/// The last rule that covers a path decides.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ignore(Vec<Rule>);

#[derive(Debug, Clone, PartialEq)]
struct Rule {
    pattern: Pattern,
    /// Written with `!`: takes paths back in.
    is_exception: bool,
}

impl Ignore {
    pub fn dockerignore(text: &str, file: &Location) -> Result<Self> {
        let lines = text
            .lines()
            .enumerate()
            .filter(|(_, line)| !line.starts_with('#'));
        let rules = lines.filter_map(|(index, line)| {
            Rule::parse(line.trim())
                .map_err(|error| error.at(&file.moved_to(index + 1, 1)))
                .transpose()
        });
        rules.collect::<Result<_>>().map(Self)
    }

    pub fn listed(patterns: &[Text]) -> Result<Self> {
        let mut rules = Vec::new();
        for written in patterns {
            let located = |error: Error| error.at(&written.at);
            for text in alternatives(written).map_err(located)? {
                let text = text.trim_start_matches("./").trim_end_matches('/');
                if !text.is_empty() {
                    rules.push(Rule::ignoring(
                        Pattern::new(text, Dialect::Config).map_err(located)?,
                    ));
                }
            }
        }
        Ok(Self(rules))
    }

    pub fn paths(paths: impl Iterator<Item = String>) -> Self {
        Self(
            paths
                .map(|path| Rule::ignoring(Pattern::literal(&path)))
                .collect(),
        )
    }

    pub fn ignores(&self, path: &str) -> bool {
        self.0
            .iter()
            .rfind(|rule| rule.pattern.covers(path))
            .is_some_and(|rule| !rule.is_exception)
    }

    /// Whether the folder is ignored, and no exception can take back anything in it.
    pub fn ignores_all_of(&self, folder: &str) -> bool {
        let decides = |rule: &&Rule| {
            rule.pattern.covers(folder) || (rule.is_exception && rule.pattern.reaches_below(folder))
        };
        self.0
            .iter()
            .rfind(decides)
            .is_some_and(|rule| !rule.is_exception)
    }
}

impl Rule {
    fn ignoring(pattern: Pattern) -> Self {
        Self {
            pattern,
            is_exception: false,
        }
    }

    fn parse(line: &str) -> Result<Option<Self>> {
        if line == "!" {
            return Err(Error::new("`!` needs a pattern after it"));
        }
        let exception = line.strip_prefix('!');
        let written = exception.unwrap_or(line).trim();
        let text = clean(written);
        // Docker matches nothing with a pattern for the context itself, or for something above it.
        let leaves_context = !written.starts_with('/')
            && clean(&format!("context/{written}")) != format!("context/{text}");
        if text.is_empty() || leaves_context {
            return Ok(None);
        }
        Ok(Some(Self {
            pattern: Pattern::new(&text, Dialect::Ignore)?,
            is_exception: exception.is_some(),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::build::fuzz;

    const SAMPLE: &str =
        "# notes\r\n*.md\r\n!README.md\r\n/logs/\n./vendor\n! vendor/keep/*.go\n**/tmp\n.\n../up\n";

    fn parse(text: &str) -> Result<Ignore> {
        Ignore::dockerignore(text, &Location::of_file(".dockerignore"))
    }

    #[test]
    fn the_last_rule_decides_and_patterns_start_at_the_context() {
        let ignore = parse(SAMPLE).unwrap();
        for path in [
            "a.md",
            "logs/x",
            "vendor/a.go",
            "vendor/keep/a.txt",
            "vendor/keep/tmp",
            "a/b/tmp/c",
        ] {
            assert!(ignore.ignores(path), "{path}");
        }
        for path in [
            "README.md",
            "docs/a.md",
            "a/logs",
            "vendor/keep/a.go",
            "# notes",
            "up",
            "main.go",
        ] {
            assert!(!ignore.ignores(path), "{path}");
        }
    }

    #[test]
    fn an_ignored_folder_is_entered_only_on_the_way_to_an_exception() {
        let ignore = parse(SAMPLE).unwrap();
        for (folder, skipped) in [
            ("logs", true),
            ("vendor", false),
            ("vendor/keep", false),
            ("vendor/other", true),
            ("src", false),
        ] {
            assert_eq!(ignore.ignores_all_of(folder), skipped, "{folder}");
        }
        assert!(
            parse("!**/*.md\nnode_modules")
                .unwrap()
                .ignores_all_of("node_modules")
        );
    }

    #[test]
    fn a_bad_pattern_is_refused_at_its_line() {
        assert_eq!(
            parse("a\nb[\n").unwrap_err().to_string(),
            ".dockerignore:2:1: `b[` is not a valid pattern: a `[` has no `]`"
        );
    }

    #[test]
    fn fuzzed_rules_never_skip_a_folder_that_holds_a_kept_file() {
        fuzz::mutations(&[SAMPLE, "*\n!vendor/**/a.go\n"], |text| {
            let Ok(ignore) = parse(text) else { return };
            for folder in ["vendor", "vendor/keep"] {
                assert!(
                    !ignore.ignores_all_of(folder) || ignore.ignores("vendor/keep/a.go"),
                    "{text}"
                );
            }
        });
    }
}
