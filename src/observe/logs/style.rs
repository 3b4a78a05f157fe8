//! How a container's lines look: `deploy.logs`.

use serde_json::{Map, Value};

use crate::config::model::{LogPrefix, Logs};

pub fn prefix(style: &Logs, pod: &str, container: &str) -> String {
    match style.prefix.unwrap_or_default() {
        LogPrefix::None => String::new(),
        LogPrefix::Container => container.to_owned(),
        LogPrefix::Auto if pod == container => container.to_owned(),
        LogPrefix::Auto | LogPrefix::PodAndContainer => format!("{pod} {container}"),
    }
}

/// The chosen fields of a line that is a JSON object with any of them; otherwise the line itself.
pub fn shorten(style: &Logs, line: &str) -> String {
    let names = &style.json_parse.fields;
    let object = (!names.is_empty()).then(|| serde_json::from_str::<Map<_, _>>(line).ok());
    let object = object.flatten().unwrap_or_default();
    let fields: Vec<_> = (names.iter())
        .filter_map(|name| match object.get(name)? {
            Value::String(text) => Some(format!("{name}: {text}")),
            other => Some(format!("{name}: {other}")),
        })
        .collect();
    if fields.is_empty() {
        line.to_owned()
    } else {
        fields.join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_json_with_a_chosen_field_is_shortened() {
        let mut style = Logs::default();
        style.json_parse.fields = vec!["level".into(), "message".into()];
        let cases = [
            (
                r#"{"message":"up","time":1,"level":3}"#,
                "level: 3, message: up",
            ),
            (r#"{"time":1}"#, r#"{"time":1}"#),
            ("[1]", "[1]"),
            ("plain", "plain"),
        ];
        for (line, expected) in cases {
            assert_eq!(shorten(&style, line), expected);
        }
    }
}
