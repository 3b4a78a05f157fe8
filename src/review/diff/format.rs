//! Writes comparisons as text, Markdown or JSON.

use console::Style;
use serde_json::json;

use super::json::JsonDiff;
use crate::compare::{Action, Comparison};
use crate::text::printable;

/// After this, a diff of two very different texts is correct but may not be the shortest.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(2);

/// Each action with its name, and its words in the summary.
const ACTIONS: [(Action, &str, &str); 7] = [
    (Action::Create, "create", "to create"),
    (Action::Change, "change", "to change"),
    (Action::Replace, "replace", "to replace"),
    (Action::Prune, "prune", "to prune"),
    (Action::Keep, "keep", "kept"),
    (Action::Failed, "failed", "failed"),
    (Action::Unchanged, "unchanged", "unchanged"),
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    /// Unified diffs, coloured on a terminal
    #[default]
    Text,
    /// For a pull request
    Markdown,
    /// One document, for programs
    Json,
}

impl Format {
    pub fn write(self, comparisons: &[Comparison], colour: bool) -> String {
        let listed = comparisons
            .iter()
            .filter(|each| each.action != Action::Unchanged);
        match self {
            Self::Text => {
                let sections: String = listed.map(|each| text(each, colour)).collect();
                format!("{sections}{}\n", summary(comparisons))
            }
            Self::Markdown => {
                let sections: String = listed.map(markdown).collect();
                format!("**{}**\n{sections}", summary(comparisons))
            }
            Self::Json => {
                let counts = ACTIONS.map(|(action, name, _)| (name, count(comparisons, action)));
                let document = JsonDiff::new(counts.into(), listed);
                format!("{:#}\n", json!(document))
            }
        }
    }
}

fn count(comparisons: &[Comparison], action: Action) -> usize {
    comparisons
        .iter()
        .filter(|each| each.action == action)
        .count()
}

fn summary(comparisons: &[Comparison]) -> String {
    let counts = ACTIONS.map(|(action, _, words)| (count(comparisons, action), words));
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let mut parts: Vec<_> = counts
        .map(|(count, words)| format!("{count} {words}"))
        .collect();
    if count(comparisons, Action::Unchanged) + count(comparisons, Action::Keep) == comparisons.len()
    {
        parts.insert(0, "No changes".to_owned());
    }
    parts.join(", ")
}

fn heading(comparison: &Comparison) -> String {
    let name = ACTIONS
        .iter()
        .find(|(action, ..)| *action == comparison.action);
    let name = name.map_or("", |(_, name, _)| name);
    let release = comparison
        .release
        .iter()
        .map(|name| format!("release {name}"));
    let place = comparison.at.is_known().then(|| comparison.at.to_string());
    let details: Vec<_> = release.chain(place).collect();
    let mut heading = format!("{name} {:#}", comparison.id);
    if !details.is_empty() {
        heading += &format!(" ({})", details.join(", "));
    }
    printable(&heading.replace('\n', " "))
}

/// The error, or the reason and a unified diff with no file names.
fn lines(comparison: &Comparison) -> Vec<String> {
    let diff = comparison.unified_diff(PATIENCE);
    let error = comparison.error.iter().map(|error| {
        let notes = error
            .notes()
            .iter()
            .map(String::as_str)
            .chain(error.next_step());
        [error.message()]
            .into_iter()
            .chain(notes)
            .collect::<Vec<_>>()
            .join("\n")
    });
    let remarks: Vec<_> = error.chain(comparison.reason.clone()).collect();
    let remarks = remarks
        .iter()
        .flat_map(|text| text.lines())
        .map(|line| format!("! {line}"));
    let all = remarks.chain(diff.lines().map(str::to_owned));
    all.map(|line| printable(&line)).collect()
}

fn text(comparison: &Comparison, colour: bool) -> String {
    let plain = || Style::new().force_styling(colour);
    let mut text = format!("{}\n", plain().bold().apply_to(heading(comparison)));
    for line in lines(comparison) {
        let style = match line.chars().next() {
            Some('+') => plain().green(),
            Some('-') => plain().red(),
            Some('@') => plain().cyan(),
            Some('!') => plain().yellow(),
            _ => plain(),
        };
        text += &format!("{}\n", style.apply_to(line));
    }
    text + "\n"
}

fn markdown(comparison: &Comparison) -> String {
    let heading = heading(comparison)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    let body = lines(comparison).join("\n");
    // Longer than any run of backticks inside, so that no value can end the block.
    let longest = body
        .split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    let is_whole_object = matches!(comparison.action, Action::Create | Action::Prune);
    let open = if is_whole_object { "" } else { " open" };
    format!(
        "\n<details{open}><summary><code>{heading}</code></summary>\n\n{fence}diff\n{body}\n{fence}\n\n</details>\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::location::Location;
    use crate::manifest::ObjectId;

    fn changed(name: &str, from: &str, to: &str) -> [Comparison; 1] {
        let id = ObjectId::new("", "ConfigMap", "shop", name);
        let sides = [from, to].map(|value| Some(json!({"a": value})));
        let [before, after] = sides;
        [Comparison::new(id, &Location::of_file("a.yaml")).between(before, after)]
    }

    #[test]
    fn text_is_coloured_only_on_request() {
        let comparisons = changed("a", "red", "blue");
        let plain =
            "change ConfigMap/a in shop (a.yaml)\n@@ -1 +1 @@\n-a: red\n+a: blue\n\n1 to change\n";
        assert_eq!(Format::Text.write(&comparisons, false), plain);
        let coloured = Format::Text.write(&comparisons, true);
        assert!(coloured.contains("\x1b[32m+a: blue"), "{coloured:?}");
    }

    #[test]
    fn no_name_or_value_escapes_its_place() {
        let comparisons = changed("</code>\n\x1b[2J", "x", "x ```` y");
        let written = Format::Markdown.write(&comparisons, false);
        assert!(written.contains("ConfigMap/&lt;/code&gt; "), "{written}");
        assert!(written.contains("\n`````diff\n"), "{written}");
        assert!(!written.contains('\x1b'), "{written:?}");
    }
}
