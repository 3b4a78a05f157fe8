//! Paths that are left out of a build: `.dockerignore`, or an `ignore` list in the config.

use std::path::Path;

use super::pattern::{Dialect, Pattern, alternatives, clean};
use super::slashed;
use crate::config::model::Text;
use crate::error::{Error, Result};
use crate::location::Location;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ignore {
    rules: Vec<Rule>,
    precedence: Precedence,
}

/// What becomes of a path on which Docker's manual and BuildKit disagree.
///
/// By the manual, the last rule that covers a path decides. In BuildKit a rule reaches into a folder
/// only if it changed what becomes of that folder. So with `*`, `!**/*.go` and `vendor`, it still
/// lists `vendor/a.go`, and sends it as an empty file.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Precedence {
    #[default]
    Documented,
    KeptByEither,
    KeptByBoth,
}

#[derive(Debug, Clone, PartialEq)]
struct Rule {
    pattern: Pattern,
    /// Written with `!`: takes paths back in.
    is_exception: bool,
    /// It stands for paths in folders that it does not spell out.
    has_wildcard_folder: bool,
}

impl Ignore {
    pub fn dockerignore(text: &str, file: &Location) -> Result<Self> {
        let lines = text
            .lines()
            .enumerate()
            .filter(|(_, line)| !line.starts_with('#'));
        // To Docker, a CR alone ends no line.
        let place = |line| file.with_text(&text.replace('\r', " ")).moved_to(line, 1);
        let rules = lines.filter_map(|(index, line)| {
            Rule::parse(&slashed(Path::new(line.trim())))
                .map_err(|error| error.at(&place(index + 1)))
                .transpose()
        });
        rules.collect::<Result<_>>().map(Self::of)
    }

    fn of(rules: Vec<Rule>) -> Self {
        let precedence = Precedence::default();
        Self { rules, precedence }
    }

    pub fn with(mut self, precedence: Precedence) -> Self {
        // Without an exception there is nothing to disagree on.
        if self.rules.iter().any(|rule| rule.is_exception) {
            self.precedence = precedence;
        }
        self
    }

    /// The classic builder enters an ignored folder only if an exception spells out its name.
    pub fn defeats_classic_builder(&self) -> bool {
        let mut rules = self.rules.iter();
        rules.any(|rule| rule.is_exception && rule.has_wildcard_folder)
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
        Ok(Self::of(rules))
    }

    pub fn paths(paths: impl Iterator<Item = String>) -> Self {
        Self::of(
            paths
                .map(|path| Rule::ignoring(Pattern::literal(&path)))
                .collect(),
        )
    }

    pub fn ignores(&self, path: &str) -> bool {
        self.decides_to_ignore(path, |_| false)
    }

    /// Whether the folder is ignored, and no exception can take back anything in it.
    pub fn ignores_all_of(&self, folder: &str) -> bool {
        self.decides_to_ignore(folder, |rule| {
            rule.is_exception && rule.pattern.reaches_below(folder)
        })
    }

    fn decides_to_ignore(&self, path: &str, counts_too: impl Fn(&Rule) -> bool) -> bool {
        let last_ignores = |applies: &dyn Fn(usize, &Rule) -> bool| {
            let mut rules = self.rules.iter().enumerate();
            let last = rules.rfind(|(index, rule)| applies(*index, rule) || counts_too(rule));
            last.is_some_and(|(_, rule)| !rule.is_exception)
        };
        let as_documented = || last_ignores(&|_, rule| rule.pattern.covers(path));
        let in_buildkit = || {
            let applied = self.applied_by_buildkit(path);
            last_ignores(&|index, _| applied[index])
        };
        match self.precedence {
            Precedence::Documented => as_documented(),
            Precedence::KeptByBoth => as_documented() || in_buildkit(),
            Precedence::KeptByEither => as_documented() && in_buildkit(),
        }
    }

    /// For each rule, whether it took effect at the path or at a folder above it.
    fn applied_by_buildkit(&self, path: &str) -> Vec<bool> {
        let mut applied = vec![false; self.rules.len()];
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        for step in folders.chain([path]) {
            let mut is_ignored = false;
            for (rule, applied) in self.rules.iter().zip(&mut applied) {
                *applied |= rule.is_exception == is_ignored && rule.pattern.matches(step);
                if *applied {
                    is_ignored = !rule.is_exception;
                }
            }
        }
        applied
    }
}

impl Rule {
    fn ignoring(pattern: Pattern) -> Self {
        Self {
            pattern,
            is_exception: false,
            has_wildcard_folder: false,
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
        let named = text.strip_suffix("/**").unwrap_or(&text);
        let (folder, name) = named.rsplit_once('/').unwrap_or(("", named));
        Ok(Some(Self {
            pattern: Pattern::new(&text, Dialect::Ignore)?,
            has_wildcard_folder: folder.contains(['*', '?', '[', '\\']) || name.contains("**"),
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
    fn a_file_is_an_input_if_either_precedence_keeps_it() {
        let cases = [
            ("*\n!**/*.go\nvendor", "vendor/a.go", [true, true, false]),
            ("**/*.txt\n!docs", "docs/a.txt", [false, true, false]),
            ("!**/*.go\nvendor", "vendor/a.go", [true, true, true]),
        ];
        for (text, path, expected) in cases {
            let found = [
                Precedence::Documented,
                Precedence::KeptByBoth,
                Precedence::KeptByEither,
            ]
            .map(|precedence| parse(text).unwrap().with(precedence).ignores(path));
            assert_eq!(found, expected, "{text}");
        }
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
            let ignore = ignore.with(Precedence::KeptByEither);
            for folder in ["vendor", "vendor/keep"] {
                assert!(
                    !ignore.ignores_all_of(folder) || ignore.ignores("vendor/keep/a.go"),
                    "{text}"
                );
            }
        });
    }
}
