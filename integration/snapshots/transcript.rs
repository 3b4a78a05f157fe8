//! Runs a scenario twice, for text and for JSON events, and compares each with its recording.
//!
//! Text must stay the same. JSON may gain fields and events, but must keep those recorded, in order.

use std::fmt::Write;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Project, Run, Running, repository};

const RECORD: &str = "DEVLOOP_TEST_RECORD";

/// Fields for people, which may be reworded. The text recording shows them.
const PROSE: [&str; 5] = ["message", "detail", "notes", "hint", "reason"];

/// What differs between two runs, and what stands for it.
const FILTERS: [(&str, &str); 9] = [
    (r"http://127\.0\.0\.1:\d+/#token=\w+", "[page]"),
    (r"\b10(\.\d+){3}\b", "[address]"),
    (r"https://127\.0\.0\.1:\d+", "[server]"),
    (r"Context [^,]+,", "Context [context],"),
    (r#""context":"[^"]+""#, r#""context":"[context]""#),
    (r"\b\d+(\.\d+)?s\b", "[time]"),
    (r#""seconds":[0-9.e-]+"#, r#""seconds":"[time]""#),
    (r"\b[0-9a-f]{64}\b", "[digest]"),
    (r"/[^\s\x22]*/devloop-test-\[id\]/my project", "[dir]"),
];

pub struct Transcript {
    is_json: bool,
    lines: String,
}

impl Transcript {
    /// Runs devloop to its end and records what it printed.
    pub fn run(&mut self, project: &Project, arguments: &str) {
        let run = project.devloop(&self.with_format(arguments));
        self.record(project, arguments, &run);
    }

    /// Starts devloop. The caller passes the finished run to [`Self::record`].
    pub fn start(&self, project: &Project, arguments: &str) -> Running {
        project.start(&self.with_format(arguments))
    }

    /// Waits until `dev` has nothing left to do.
    pub fn wait_until_idle(&self, dev: &mut Running) {
        dev.wait_for(if self.is_json {
            r#""event":"watching""#
        } else {
            "Watching for changes"
        });
    }

    pub fn record(&mut self, project: &Project, arguments: &str, run: &Run) {
        let code = run.code.expect("a signal ended devloop");
        let mut text = String::new();
        if self.is_json {
            writeln!(text, "{}", json!({"command": arguments, "exit": code})).unwrap();
            for (stream, printed) in [("stdout", &run.stdout), ("stderr", &run.stderr)] {
                for value in json_values(printed) {
                    writeln!(text, "{}", json!({stream: without_prose(value)})).unwrap();
                }
            }
        } else {
            writeln!(text, "$ devloop {arguments}").unwrap();
            text.push_str(&run.stdout);
            if !run.stderr.is_empty() {
                write!(text, "[stderr]\n{}", run.stderr).unwrap();
            }
            writeln!(text, "[exit {code}]\n").unwrap();
        }
        text = text.replace(&project.id, "[id]");
        for (pattern, replacement) in FILTERS {
            let pattern = Regex::new(pattern).unwrap();
            text = pattern.replace_all(&text, replacement).into_owned();
        }
        self.lines.push_str(&text);
    }

    fn with_format(&self, arguments: &str) -> String {
        let format = if self.is_json { " --events json" } else { "" };
        format!("{arguments}{format}")
    }
}

/// `scenario` makes its own project each time that it is called.
pub fn compare(name: &str, scenario: impl Fn(&mut Transcript)) {
    let play = |is_json| {
        let lines = String::new();
        let mut transcript = Transcript { is_json, lines };
        scenario(&mut transcript);
        transcript.lines
    };
    let json = check(&format!("{name}.jsonl"), &play(true), keeps_all);
    let text = check(&format!("{name}.txt"), &play(false), |a, b| a == b);
    assert!(
        json.is_empty() && text.is_empty(),
        "\n{json}{text}To accept new text, run the test with {RECORD}=1."
    );
}

/// Returns the difference from the recording in `file`, or nothing if `agrees` accepts it.
fn check(file: &str, actual: &str, agrees: fn(&str, &str) -> bool) -> String {
    let path = repository()
        .join("integration/snapshots/recorded")
        .join(file);
    let recorded = fs_err::read_to_string(&path).unwrap_or_default();
    if !recorded.is_empty() && agrees(&recorded, actual) {
        return String::new();
    }
    // Released JSON must never be lost, so only a new scenario may record it.
    let may_record = recorded.is_empty() || file.ends_with(".txt");
    if may_record && std::env::var_os(RECORD).is_some() {
        fs_err::write(path, actual).unwrap();
        return String::new();
    }
    let difference = similar::TextDiff::from_lines(recorded.as_str(), actual);
    difference.unified_diff().header(file, "actual").to_string()
}

/// A stream is one JSON document, or has one on each line that is not text.
fn json_values(printed: &str) -> Vec<Value> {
    if let Ok(document) = serde_json::from_str(printed) {
        return vec![document];
    }
    let objects = printed.lines().filter(|line| line.starts_with('{'));
    objects
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Keeps of each field for people only whether it is a text, a list or null.
fn without_prose(mut value: Value) -> Value {
    for name in PROSE {
        match value.get_mut(name) {
            Some(Value::String(text)) => *text = "[text]".to_owned(),
            Some(Value::Array(texts)) => texts.clear(),
            _ => {}
        }
    }
    value
}

/// Whether each recorded line is among the actual ones of the same command, in the same order.
fn keeps_all(recorded: &str, actual: &str) -> bool {
    let parse = |line| serde_json::from_str::<Value>(line).unwrap();
    let mut actual = actual.lines().map(parse);
    recorded.lines().map(parse).all(|wanted| {
        let ends_search = |line: &Value| contains(line, &wanted) || line.get("command").is_some();
        let found = actual.find(ends_search);
        found.is_some_and(|line| contains(&line, &wanted))
    })
}

/// A field that did not apply when it was recorded must still be there, with any value.
fn contains(actual: &Value, recorded: &Value) -> bool {
    match (actual, recorded) {
        (Value::Object(actual), Value::Object(recorded)) => recorded
            .iter()
            .all(|(name, value)| actual.get(name).is_some_and(|found| contains(found, value))),
        (Value::Array(actual), Value::Array(recorded)) => {
            let mut actual = actual.iter();
            let mut recorded = recorded.iter();
            recorded.all(|item| actual.any(|found| contains(found, item)))
        }
        _ => recorded.is_null() || actual == recorded,
    }
}

#[test]
fn json_may_gain_fields_and_events_but_lose_none() {
    let recorded = r#"{"command":"a"} {"x":1,"y":null} {"x":2} {"command":"b"}"#;
    let cases = [
        (r#"{"x":1,"y":null} {"x":2} {"command":"b"}"#, true),
        (
            r#"{"x":1,"y":0,"z":0} {"x":3} {"x":2} {"x":4} {"command":"b"}"#,
            true,
        ),
        (r#"{"x":1} {"x":2} {"command":"b"}"#, false),
        (r#"{"x":2} {"x":1,"y":null} {"command":"b"}"#, false),
        (
            r#"{"x":1,"y":null} {"command":"b"} {"x":2} {"command":"b"}"#,
            false,
        ),
    ];
    for (rest, expected) in cases {
        let actual = format!(r#"{{"command":"a"}} {rest}"#).replace(' ', "\n");
        let recorded = recorded.replace(' ', "\n");
        assert_eq!(keeps_all(&recorded, &actual), expected, "{rest}");
    }
}
