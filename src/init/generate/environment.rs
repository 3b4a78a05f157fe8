//! A container's command, variables and probe. Where a value has a variable or a password in it,
//! the manifest refers to a Secret, and Kubernetes fills it in when the container starts.

use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use super::kustomization::{Generators, file_name};
use super::network::Hosts;
use super::secrets::{Stored, fits_a_line};
use super::service::{EnvFile, Service};
use super::units::whole_seconds;
use super::value::{HOLE, Origin, Value, Variable};
use super::{Output, credentials, names};

/// Docker's defaults for a health check.
const INTERVAL: Duration = Duration::from_secs(30);
const TIMEOUT: Duration = Duration::from_secs(30);
const RETRIES: u32 = 3;
/// A rollout waits for the probe, so a long interval would slow every deploy.
const MAX_PERIOD_SECONDS: u32 = 5;

/// The container's fields `command`, `args`, `envFrom`, `env` and `readinessProbe`.
pub fn process(
    service: &Service,
    hosts: &Hosts,
    generators: &mut Generators,
    output: &mut Output,
) -> Json {
    hosts.warn_of_old_names(service, &mut output.notes);
    let origin = Origin::Other(format!("the service {}", service.name));
    let mut references = References::default();
    let env_from = service.env_files.iter().map(|file| {
        let name = env_file(file, service, &mut references, generators, output);
        json!({"secretRef": {"name": name}})
    });
    let env_from = Json::from_iter(env_from);

    let mut composed = Vec::new();
    for (name, value) in &service.environment {
        let value = credentials::extract(name, &hosts.renamed(name, value), &origin);
        match value.as_variable() {
            Some(variable) => drop(references.0.insert(name.clone(), variable.clone())),
            None => composed.push((name, value)),
        }
    }
    let password = format!(
        "{}_PASSWORD",
        service.label.to_uppercase().replace('-', "_")
    );
    let prepared = |words: &[Value]| {
        credentials::extract_from_words(&password, &hosts.renamed_words(words), &origin)
    };
    let [command, args] = [&service.entrypoint, &service.command]
        .map(|words| Json::from_iter(prepared(words).iter().map(|it| references.expandable(it))));
    let probe = references.probe(prepared(service.probe()));
    let composed = composed
        .iter()
        .map(|(name, value)| json!({"name": name, "value": references.expandable(value)}));
    let composed = Vec::from_iter(composed);

    // `$(NAME)` sees only the variables above it.
    let from_secrets = references.0.iter().map(|(name, variable)| {
        let (secret, key) = match output.secrets.store(variable) {
            Stored::Line { file, key } => (generators.env_file(&file), key),
            Stored::File(path) => generators.file(&file_name(&path), &path, true),
        };
        json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}})
    });
    json!({
        "command": command,
        "args": args,
        "envFrom": env_from,
        "env": Json::from_iter(from_secrets.chain(composed)),
        "readinessProbe": (!probe.is_empty() && !service.is_job).then(|| readiness(service, probe)),
    })
}

/// The name of the Secret that has the file's variables.
fn env_file(
    file: &EnvFile,
    service: &Service,
    references: &mut References,
    generators: &mut Generators,
    output: &mut Output,
) -> String {
    references
        .0
        .retain(|name, _| !file.variables.contains_key(name));
    if file.is_plain {
        output.secrets.read_in_place(&file.path);
        return generators.env_file(&file.path);
    }
    let mut text = String::new();
    for (name, variable) in &file.variables {
        if fits_a_line(&variable.value) && names::key(name) == *name {
            text += &format!("{name}={}\n", variable.value);
        } else if !service.environment.contains_key(name) {
            references.0.insert(name.clone(), variable.clone());
        }
    }
    let source = output.relative(&file.path);
    let source =
        format!("{source} (kustomize would read its quotes, comments or variables differently)");
    let name = file_name(&file.path);
    generators.env_file(
        &output
            .secrets
            .file(name.trim_start_matches('.'), &text, &source),
    )
}

/// There is no liveness or startup probe, since Docker never kills an unhealthy container either.
fn readiness(service: &Service, command: Vec<String>) -> Json {
    let health = &service.health;
    let seconds = |given: Option<Duration>, default| {
        whole_seconds(given.filter(|it| !it.is_zero()).unwrap_or(default))
    };
    let interval = seconds(health.interval, INTERVAL);
    let period = interval.min(MAX_PERIOD_SECONDS);
    let retries = health.retries.filter(|it| *it > 0).unwrap_or(RETRIES);
    json!({
        "exec": {"command": command},
        "periodSeconds": period,
        "timeoutSeconds": seconds(health.timeout, TIMEOUT),
        "failureThreshold": retries.saturating_mul(interval).div_ceil(period).min(i32::MAX as u32),
    })
}

/// The container's variables whose values come from Secrets, by name.
#[derive(Default)]
struct References(IndexMap<String, Variable>);

impl References {
    /// A variable of the container that has this value.
    fn name_of(&mut self, variable: &Variable) -> String {
        let is_unusual = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        let is_usable =
            |name: &str| !name.contains(is_unusual) && !name.starts_with(char::is_numeric);
        let mut known = self.0.iter().filter(|(_, known)| *known == variable);
        if let Some((name, _)) = known.find(|(name, _)| is_usable(name)) {
            return name.clone();
        }
        // Under its own name, such as `PORT` or `USER`, it could change what the program does.
        let mut name = format!("FROM_SECRET_{}", variable.name.replace(is_unusual, "_"));
        while self.0.contains_key(&name) {
            name.push('_');
        }
        self.0.insert(name.clone(), variable.clone());
        name
    }

    /// Text that Kubernetes expands to the value.
    fn expandable(&mut self, value: &Value) -> String {
        let mut written = String::new();
        for (text, variable) in value.parts() {
            written += &escaped(text);
            if let Some(variable) = variable {
                if text.ends_with('$') {
                    written.push('$');
                }
                written += &format!("$({})", self.name_of(variable));
            }
        }
        written
    }

    /// The kubelet puts no Secret's value into a probe's command, so a shell has to.
    fn probe(&mut self, mut words: Vec<Value>) -> Vec<String> {
        let has_variables = |word: &Value| !word.variables.is_empty();
        let is_script = matches!(&words[..], [shell, flag, _]
            if shell.text.ends_with("sh") && !has_variables(shell) && flag.text == "-c");
        if !is_script && words.iter().any(has_variables) {
            words = vec!["/bin/sh".into(), "-c".into(), script(&words)];
        }
        let words = words.iter().map(|word| escaped(&self.for_shell(word)));
        words.collect()
    }

    fn for_shell(&mut self, script: &Value) -> String {
        let (mut written, mut quote) = (String::new(), None);
        for (text, variable) in script.parts() {
            written += text;
            quote = open_quote(text, quote);
            if let Some(variable) = variable {
                let name = self.name_of(variable);
                written += &match quote {
                    // Compose hands the shell the variable's text, so its words stay apart.
                    None if script.as_variable().is_some() => format!("eval \"${{{name}}}\""),
                    None if variable.value.contains(char::is_whitespace) => format!("${{{name}}}"),
                    None => format!("\"${{{name}}}\""),
                    Some('"') => format!("${{{name}}}"),
                    Some(_) => format!("'\"${{{name}}}\"'"),
                };
            }
        }
        written
    }
}

/// Kubernetes reads `$(NAME)` as a variable, and `$$` as one `$`.
fn escaped(text: &str) -> String {
    let mut written = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '$' && matches!(characters.peek(), Some('$' | '(')) {
            written.push('$');
        }
        written.push(character);
    }
    written
}

/// A line of shell that runs these words.
fn script(words: &[Value]) -> Value {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_=/.:,@".contains(c);
    let texts = words.iter().map(|Value { text, variables }| {
        let has_spaces = variables
            .iter()
            .any(|it| it.value.contains(char::is_whitespace));
        match !text.is_empty() && !has_spaces && text.chars().all(|c| c == HOLE || is_safe(c)) {
            true => text.clone(),
            false => format!("'{}'", text.replace('\'', r"'\''")),
        }
    });
    Value {
        text: Vec::from_iter(texts).join(" "),
        variables: words.iter().flat_map(|it| it.variables.clone()).collect(),
    }
}

/// The quote that a shell is inside after `text`, given the one that it was inside before.
fn open_quote(text: &str, mut quote: Option<char>) -> Option<char> {
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None | Some('"'), '\\') => drop(characters.next()),
            (None, '"' | '\'') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
    }
    quote
}
