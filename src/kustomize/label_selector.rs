//! Kubernetes' label selectors, such as `app=web,tier in (a, b),!legacy`.

use super::tree;
use crate::error::{Error, Result};
use crate::yaml::Map;

#[derive(Default)]
pub struct LabelSelector(Vec<(String, Test)>);

enum Test {
    Present(bool),
    In(Vec<String>),
    NotIn(Vec<String>),
    Compares(std::cmp::Ordering, i64),
}

impl LabelSelector {
    pub fn parse(text: &str) -> Result<Self> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let terms = text.split(|c| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        });
        let parsed: Option<_> = terms.map(|term| requirement(term.trim())).collect();
        parsed.map(Self).ok_or_else(|| {
            Error::new(format!("`{text}` is not a valid selector"))
                .hint("write terms such as `a=b`, `a!=b`, `a in (b, c)`, `a` or `!a`, with commas between")
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, labels: Option<&Map>) -> bool {
        self.0.iter().all(|(key, test)| {
            let value = labels
                .and_then(|labels| labels.get(key))
                .map(tree::spelling);
            let is_among = |values: &[String]| values.iter().any(|one| Some(&**one) == value);
            match test {
                Test::Present(wanted) => value.is_some() == *wanted,
                Test::In(values) => is_among(values),
                Test::NotIn(values) => !is_among(values),
                Test::Compares(order, limit) => value
                    .and_then(|value| value.parse::<i64>().ok())
                    .is_some_and(|value| value.cmp(limit) == *order),
            }
        })
    }
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

fn requirement(term: &str) -> Option<(String, Test)> {
    let (is_negated, term) = term
        .strip_prefix('!')
        .map_or((false, term), |rest| (true, rest.trim_start()));
    let (key, rest) = term.split_at(term.find(|c| !is_word(c) && c != '/').unwrap_or(term.len()));
    let rest = rest.trim_start();
    let value = |text: &str| {
        text.trim()
            .chars()
            .all(is_word)
            .then(|| text.trim().to_owned())
    };
    let set = |text: &str| -> Option<_> {
        text.trim()
            .strip_prefix('(')?
            .strip_suffix(')')?
            .split(',')
            .map(value)
            .collect()
    };
    let test = if rest.is_empty() {
        Test::Present(!is_negated)
    } else if is_negated {
        return None;
    } else if let Some(text) = rest.strip_prefix("!=") {
        Test::NotIn(vec![value(text)?])
    } else if let Some(text) = rest.strip_prefix("==").or(rest.strip_prefix('=')) {
        Test::In(vec![value(text)?])
    } else if let Some(text) = rest.strip_prefix("notin") {
        Test::NotIn(set(text)?)
    } else if let Some(text) = rest.strip_prefix("in") {
        Test::In(set(text)?)
    } else if let Some(text) = rest.strip_prefix('>') {
        Test::Compares(std::cmp::Ordering::Greater, text.trim().parse().ok()?)
    } else {
        Test::Compares(
            std::cmp::Ordering::Less,
            rest.strip_prefix('<')?.trim().parse().ok()?,
        )
    };
    (!key.is_empty()).then(|| (key.to_owned(), test))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::location::Location;
    use crate::yaml::{Node, fuzz};

    #[test]
    fn selectors_mean_what_they_mean_to_kubernetes() {
        let labels = Node::from_json(
            &serde_json::json!({"a.io/b": "c", "n": "3"}),
            &Location::default(),
        );
        let cases = [
            ("a.io/b = c, n", Some(true)),
            ("a.io/b in (x, c),!other", Some(true)),
            ("other notin (c),other!=c,n>2", Some(true)),
            ("n<3", Some(false)),
            ("other=", Some(false)),
            ("!n", Some(false)),
            ("n in 3", None),
            ("n=3,", None),
            ("!n=3", None),
        ];
        for (text, expected) in cases {
            let found =
                LabelSelector::parse(text).map(|selector| selector.matches(labels.as_map()));
            assert_eq!(found.ok(), expected, "`{text}`");
        }
    }

    #[test]
    fn a_damaged_selector_is_read_or_refused_by_name() {
        for text in fuzz::mutations(&["a.io/b==c, d notin (e, f),!g,h>1"], 3000) {
            if let Err(error) = LabelSelector::parse(&text) {
                assert!(error.message().contains(&text));
            }
        }
    }
}
