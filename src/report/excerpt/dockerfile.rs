//! Which part of a Dockerfile's line may hold a secret.

use std::sync::LazyLock;

use regex::Regex;

use super::{indentation, pattern};

/// `name` is the file's, in lower case.
pub fn is_one(name: &str, lines: &[&str]) -> bool {
    let is_yaml = [".yaml", ".yml", ".json"]
        .iter()
        .any(|it| name.ends_with(it));
    let is_named = name.contains("dockerfile") || name.contains("containerfile");
    let first = (lines.iter()).find(|line| !is_blank(line) && !line.starts_with("ARG "));
    !is_yaml && (is_named || first.is_some_and(|line| line.starts_with("FROM ")))
}

/// The byte from which on the line is hidden. Only instructions that name images, paths and ports
/// are shown whole.
pub fn hidden_from(lines: &[&str], index: usize) -> Option<usize> {
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)^\s*(?:FROM|COPY|ADD|EXPOSE|WORKDIR|USER|VOLUME|STOPSIGNAL|SHELL)(?:\s|$)")
    });
    static START: LazyLock<Regex> = LazyLock::new(|| {
        let assignment = r"(?:ENV|ARG|LABEL)\s+(?:[\w.-]+(?:=|\s+))?";
        let other = r"(?:RUN|CMD|ENTRYPOINT|HEALTHCHECK|ONBUILD|MAINTAINER)\s+";
        pattern(&format!(
            r"^\s*(?:(?i:{assignment}|{other})|[A-Z]{{2,12}}\s+)?"
        ))
    });
    let line = lines[index];
    if continues_an_instruction(&lines[..index]) {
        return Some(indentation(line));
    }
    if WHOLE.is_match(line) {
        return line.find('#');
    }
    Some(START.find(line).map_or(0, |start| start.end()))
}

/// Whether the line after these belongs to an earlier instruction or to its here-document.
fn continues_an_instruction(above: &[&str]) -> bool {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"<<-?["']?(\w+)"#));
    let mut open = Vec::new();
    for line in above {
        open.retain(|word| *word != line.trim());
        let words = OPENING.captures_iter(line).filter_map(|found| found.get(1));
        open.extend(words.map(|word| word.as_str()));
    }
    let last = above.iter().rfind(|line| !is_blank(line));
    !open.is_empty() || last.is_some_and(|line| line.trim_end().ends_with(['\\', '`']))
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with('#')
}
