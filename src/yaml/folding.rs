//! What becomes of a `>` block in kustomize, which writes it out and reads it again.
//!
//! A line break between two ordinary lines must be written twice to survive. kustomize decides
//! that once for the whole text, by whether its first line is an ordinary one.

use super::quoting::is_printable;

pub fn refolded(text: &str) -> String {
    let stays_a_block = !text.ends_with(' ')
        && !text.contains(" \n")
        && text.chars().all(|c| c == '\t' || is_printable(c));
    if !stays_a_block {
        return text.into();
    }
    let is_ordinary = |line: &str| line.starts_with(|c| c != ' ' && c != '\t');
    let doubles = is_ordinary(text.trim_start_matches('\n'));
    let mut result = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((line, after)) = rest.split_once('\n') {
        rest = after.trim_start_matches('\n');
        let mut breaks = after.len() - rest.len() + 1;
        // A single break at the very end is kept as one.
        if is_ordinary(line) && (breaks > 1 || !rest.is_empty()) {
            breaks = breaks + usize::from(doubles) - usize::from(is_ordinary(rest));
        }
        result += line;
        result += &if breaks == 0 {
            " ".into()
        } else {
            "\n".repeat(breaks)
        };
    }
    result + rest
}
