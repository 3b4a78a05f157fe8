//! The program that a container runs, behind any shell or wrapper, and edits to its arguments.

use std::ops::Range;

use serde_json::Value;

use super::image::{Executable, Image, base_name};
use super::{Runtime, buildpacks, shell};

const SHELLS: [&str; 4] = ["sh", "bash", "ash", "dash"];
/// Each runs the command that follows its own options.
const WRAPPERS: [&str; 6] = [
    "exec",
    "env",
    "tini",
    "dumb-init",
    "docker-entrypoint.sh",
    "__cacert_entrypoint.sh",
];
/// A command may follow these in a line of shell.
const KEYWORDS: [&str; 4] = ["then", "else", "do", "{"];

pub struct CommandLine {
    /// The program and its arguments, as they were before any edit.
    pub words: Vec<String>,
    pub working_dir: String,
    /// The container's `command` and then its `args`, as a manifest would spell them.
    all: Vec<String>,
    command_length: usize,
    place: Place,
    has_new_command: bool,
    has_new_args: bool,
    /// A Buildpacks process has been spelled out, so `command` and `args` only go together.
    is_spelled_out: bool,
}

/// Where `words` are in `all`.
enum Place {
    From(usize),
    InScript {
        index: usize,
        spans: Vec<Range<usize>>,
    },
}

impl CommandLine {
    /// With null for `container`, the image's own.
    pub fn of(container: &Value, image: &Image) -> Self {
        let written = |field: &str| -> Vec<String> {
            let words = container[field].as_array().into_iter().flatten();
            // The API server refuses a number here, and says so better.
            words.filter_map(Value::as_str).map(Into::into).collect()
        };
        let inherited = |words: &[String]| Vec::from_iter(words.iter().map(|word| escaped(word)));
        let (mut command, mut args) = (written("command"), written("args"));
        if command.is_empty() {
            command = inherited(&image.entrypoint);
            if args.is_empty() {
                args = inherited(&image.cmd);
            }
        }
        let spelled_out = buildpacks::spelled_out(image, &command, &args);
        let is_spelled_out = spelled_out.is_some();
        if let Some(words) = spelled_out {
            (command, args) = (vec![buildpacks::LAUNCHER.into()], words);
        }
        let working_dir = container["workingDir"].as_str();
        let mut line = Self {
            words: Vec::new(),
            working_dir: working_dir.unwrap_or(image.working_dir()).to_owned(),
            command_length: command.len(),
            all: [command, args].concat(),
            place: Place::From(0),
            has_new_command: false,
            has_new_args: false,
            is_spelled_out,
        };
        line.find_program(image);
        line
    }

    pub fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    /// Whether it is nothing, or the bare shell that base images start.
    pub fn is_placeholder(&self) -> bool {
        match &self.all[..] {
            [only] => SHELLS.contains(&base_name(only)),
            all => all.is_empty(),
        }
    }

    /// Puts words before the one at `index`, or at the end. Of several edits, the one with the
    /// highest index comes first.
    pub fn insert(&mut self, index: usize, words: &[String]) {
        self.splice(index..index, words);
    }

    pub fn replace(&mut self, index: usize, words: &[String]) {
        self.splice(index..index + 1, words);
    }

    pub fn write_to(mut self, container: &mut Value) {
        let args = self.all.split_off(self.command_length);
        let has_new_command = self.has_new_command || (self.has_new_args && self.is_spelled_out);
        if has_new_command {
            container["command"] = self.all.into();
        }
        // Given a `command`, Kubernetes drops the image's own arguments.
        if (has_new_command || self.has_new_args) && !args.is_empty() {
            container["args"] = args.into();
        }
    }

    fn splice(&mut self, range: Range<usize>, words: &[String]) {
        let is_in_command = match &self.place {
            Place::From(start) => {
                let range = start + range.start..start + range.end;
                let is_in_command =
                    *start < self.command_length && range.end <= self.command_length;
                if is_in_command {
                    self.command_length = self.command_length + words.len() - range.len();
                }
                self.all.splice(range, words.iter().cloned());
                is_in_command
            }
            Place::InScript { index, spans } => {
                let (script, text) = (&mut self.all[*index], shell::join(words));
                match (spans.get(range.start), spans.last()) {
                    (Some(span), _) if range.is_empty() => {
                        script.insert_str(span.start, &(text + " "));
                    }
                    (Some(span), _) => script.replace_range(span.clone(), &text),
                    (None, Some(last)) => script.insert_str(last.end, &format!(" {text}")),
                    (None, None) => {}
                }
                *index < self.command_length
            }
        };
        self.has_new_command |= is_in_command;
        self.has_new_args |= !is_in_command;
    }

    fn find_program(&mut self, image: &Image) {
        let (start, script) = match &self.all[..] {
            [launcher, dashes, ..] if launcher == buildpacks::LAUNCHER && dashes == "--" => {
                (2, None)
            }
            [launcher, _, ..] if launcher == buildpacks::LAUNCHER => (1, Some(1)),
            _ => (0, None),
        };
        let start = start + self.wrapper_length(&self.all[start..], image);
        let script = script.or_else(|| Some(start + script_index(&self.all[start..])?));
        (self.words, self.place) = script
            .and_then(|index| self.find_in_script(index, image))
            .unwrap_or_else(|| (self.all[start..].to_vec(), Place::From(start)));
    }

    /// The last command of a known runtime, since those before it tend to prepare for it.
    fn find_in_script(&self, index: usize, image: &Image) -> Option<(Vec<String>, Place)> {
        let commands = shell::commands(&self.all[index])?.into_iter().map(|words| {
            let (mut texts, mut spans): (Vec<_>, Vec<_>) =
                words.into_iter().map(|it| (it.text, it.span)).unzip();
            let is_preface = |word: &&String| is_assignment(word) || KEYWORDS.contains(&&***word);
            let preface = texts.iter().take_while(is_preface).count();
            let start = preface + self.wrapper_length(&texts[preface..], image);
            let spans = spans.split_off(start);
            (texts.split_off(start), Place::InScript { index, spans })
        });
        let is_known = |word: &str| Runtime::of_word(image, word, &self.working_dir).is_some();
        commands
            .filter(|(words, _)| !words.is_empty())
            .max_by_key(|(words, _)| is_known(&words[0]))
    }

    /// How many of the words only lead up to the program.
    fn wrapper_length(&self, words: &[String], image: &Image) -> usize {
        let is_wrapper = |word: &str| {
            let found = image.find_word(word, &self.working_dir);
            WRAPPERS.contains(&base_name(word))
                || matches!(
                    found,
                    Some((
                        _,
                        Executable::Script {
                            is_wrapper: true,
                            ..
                        }
                    ))
                )
        };
        let mut start = 0;
        while words.get(start).is_some_and(|word| is_wrapper(word)) {
            let is_option = |word: &&String| word.starts_with('-') || is_assignment(word);
            let next = start + 1 + words[start + 1..].iter().take_while(is_option).count();
            if next == words.len() {
                break;
            }
            start = next;
        }
        start
    }
}

/// Text from an image, spelled so that Kubernetes expands nothing in it.
pub fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        escaped.push(character);
        if character == '$' && text[at + 1..].starts_with(['$', '(']) {
            escaped.push('$');
        }
    }
    escaped
}

/// Where the line is in a command such as `sh -ec LINE`.
fn script_index(words: &[String]) -> Option<usize> {
    let (program, rest) = words.split_first()?;
    let count = rest.iter().take_while(|it| it.starts_with('-')).count();
    let takes_line = |option: &String| !option.starts_with("--") && option.contains('c');
    let is_shell = SHELLS.contains(&base_name(program));
    (is_shell && rest[..count].iter().any(takes_line) && count < rest.len()).then_some(count + 1)
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}
