//! Quotes, escapes and variables in one word of a Dockerfile.

use std::collections::HashMap;
use std::iter::Peekable;
use std::str::Chars;

/// Stands for text that only the builder can know, such as the value of `TARGETARCH`.
pub const UNKNOWN: char = '\u{fffd}';
const MAX_NESTING: usize = 32;
/// Stops variables that are defined by each other from doubling without end.
const MAX_WORD_BYTES: usize = 1 << 16;

pub type Variables = HashMap<String, String>;

pub fn expand(word: &str, variables: &Variables, escape: char) -> String {
    let mut reader = Reader {
        chars: word.chars().peekable(),
        variables,
        escape,
    };
    reader.until(None, 0).unwrap_or_else(|| UNKNOWN.to_string())
}

struct Reader<'a> {
    chars: Peekable<Chars<'a>>,
    variables: &'a Variables,
    escape: char,
}

impl Reader<'_> {
    /// Reads up to and including `end`. `None` if the text is malformed or over a limit.
    fn until(&mut self, end: Option<char>, depth: usize) -> Option<String> {
        let (mut text, quoted) = (String::new(), end == Some('"'));
        while text.len() < MAX_WORD_BYTES && depth < MAX_NESTING {
            let next = self.chars.next();
            if next == end {
                return Some(text);
            }
            match next? {
                '$' => text += &self.variable(depth)?,
                '"' => text += &self.until(Some('"'), depth + 1)?,
                '\'' if !quoted => text.extend(self.chars.by_ref().take_while(|c| *c != '\'')),
                c if c == self.escape && quoted => text.push(
                    self.chars
                        .next_if(|next| ['"', '$', c].contains(next))
                        .unwrap_or(c),
                ),
                c if c == self.escape => text.extend(self.chars.next()),
                c => text.push(c),
            }
        }
        None
    }

    fn variable(&mut self, depth: usize) -> Option<String> {
        let braced = self.chars.next_if_eq(&'{').is_some();
        // The builder reads `$1a` and `$$` as a shell does.
        let is_special = |c: &char| c.is_numeric() || "@*#?-$!".contains(*c);
        if !braced && self.chars.next_if(is_special).is_some() {
            return Some(UNKNOWN.to_string());
        }
        let name: String =
            std::iter::from_fn(|| self.chars.next_if(|c| c.is_alphanumeric() || *c == '_'))
                .collect();
        if name.is_empty() {
            return (!braced).then(|| "$".to_owned());
        }
        let value = self.variables.get(&name);
        if !braced || self.chars.next_if_eq(&'}').is_some() {
            return Some(value.cloned().unwrap_or_default());
        }
        let empty_is_unset = self.chars.next_if_eq(&':').is_some();
        let value = value.filter(|value| !(empty_is_unset && value.is_empty()));
        let (operator, operand) = (self.chars.next()?, self.until(Some('}'), depth + 1)?);
        Some(match (operator, value) {
            (_, Some(value)) if value.contains(UNKNOWN) => UNKNOWN.to_string(),
            ('-' | '?', Some(value)) => value.clone(),
            ('-', None) | ('+', Some(_)) => operand,
            ('+', None) => String::new(),
            _ => UNKNOWN.to_string(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_expand_as_in_a_shell() {
        let variables = Variables::from([("A".into(), "a".into()), ("E".into(), String::new())]);
        let cases = [
            ("$A/${A}x/$NONE.$", "a/ax/.$"),
            (r#"'$A'"$A\n"\$A"#, r"$Aa\n$A"),
            ("${E:-${A}}${E-x}${NONE-y}", "ay"),
            ("${A:+1}${E:+2}${E+3}", "13"),
            ("src/${A%%a}", "src/\u{fffd}"),
            ("src/$1a", "src/\u{fffd}a"),
            ("src/${A", "\u{fffd}"),
        ];
        for (word, expected) in cases {
            assert_eq!(expand(word, &variables, '\\'), expected, "{word}");
        }
        assert_eq!(
            expand(&"${X:-".repeat(100_000), &variables, '\\'),
            "\u{fffd}"
        );
    }
}
