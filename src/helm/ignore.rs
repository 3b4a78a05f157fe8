//! Reads `.helmignore`, so that a file that Helm leaves out never causes an upgrade.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

pub struct Ignore(Vec<Rule>);

struct Rule {
    glob: GlobMatcher,
    whole_path: bool,
    only_folders: bool,
}

impl Ignore {
    /// Lines that Helm refuses are left for Helm to report. A negation has no dependable meaning
    /// in Helm and is passed over, which can only make devloop follow more files.
    pub fn parse(text: &str) -> Self {
        let lines = text.lines().map(str::trim).chain(["templates/.?*"]);
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with(['#', '!']));
        Self(lines.filter_map(Rule::parse).collect())
    }

    /// `path` is relative to the chart.
    pub fn hides(&self, path: &Path, is_dir: bool) -> bool {
        let mut folders = path.ancestors().skip(1);
        self.names(path, is_dir) || folders.any(|folder| self.names(folder, true))
    }

    fn names(&self, path: &Path, is_dir: bool) -> bool {
        let Some(name) = path.file_name().map(Path::new) else {
            return false;
        };
        let mut rules = self.0.iter().filter(|rule| is_dir || !rule.only_folders);
        rules.any(|rule| {
            rule.glob
                .is_match(if rule.whole_path { path } else { name })
        })
    }
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let pattern = line.trim_end_matches('/');
        let mut glob = GlobBuilder::new(pattern.trim_start_matches('/'));
        Some(Self {
            glob: glob.literal_separator(true).build().ok()?.compile_matcher(),
            whole_path: pattern.contains('/'),
            only_folders: line.ends_with('/'),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULES: &str = "# notes\r\n*.md\r\nsrc/\n/top.txt\nci/*.yaml\n[\n";

    #[test]
    fn files_are_hidden_as_helm_hides_them() {
        let ignore = Ignore::parse(RULES);
        let hidden = "a.md deep/a.md src/a/b.go top.txt ci/a.yaml templates/.a.swp";
        for path in hidden.split(' ') {
            assert!(ignore.hides(Path::new(path), false), "{path}");
        }
        for path in "src deep/top.txt ci/x/a.yaml templates/a.yaml".split(' ') {
            assert!(!ignore.hides(Path::new(path), false), "{path}");
        }
    }

    #[test]
    fn no_damaged_file_loses_the_built_in_rule() {
        for text in crate::yaml::fuzz::mutations(&[RULES], 100) {
            let swap_file = Path::new("templates/.a.swp");
            assert!(Ignore::parse(&text).hides(swap_file, false), "{text:?}");
        }
    }
}
