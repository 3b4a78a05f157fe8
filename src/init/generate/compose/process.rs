//! `entrypoint`, `command`, `environment`, `env_file` and `healthcheck`.

use super::Reader;
use super::field::{Field, Section};
use crate::error::{Error, Result};
use crate::init::generate::service::{EnvFile, Health, Service};
use crate::init::generate::units;
use crate::init::generate::value::{HOLE, Origin, Value, Variable};
use crate::location::shown;

pub const DURATION: &str = "a duration, such as 10s or 1m30s";

impl Reader<'_> {
    pub(super) fn process(&mut self, section: &mut Section, service: &mut Service) -> Result<()> {
        let (entrypoint, command) = (section.take("entrypoint"), section.take("command"));
        service.entrypoint = self.words(&entrypoint)?;
        service.command = self.words(&command)?;
        // Kubernetes reads an empty list as unset, and would run the image's entrypoint.
        if entrypoint.is_set() && service.entrypoint.iter().all(|word| word.text.is_empty()) {
            service.entrypoint = std::mem::take(&mut service.command);
            if service.entrypoint.is_empty() {
                let message = "an empty `entrypoint` is not carried over";
                self.warn(&entrypoint, message, "set the container's `command`");
            }
        }
        for item in section.take("env_file").items() {
            service.env_files.extend(self.env_file(&item)?);
        }
        let environment = section.take("environment");
        for (name, value) in environment.pairs()? {
            if let Some(value) = value {
                service.environment.insert(name, value);
            } else {
                let message = format!("{name} is left out, since it has no value");
                self.warn(&environment, &message, "set it in .env, and run init again");
            }
        }
        service.health = self.health(&section.take("healthcheck"))?;
        Ok(())
    }

    /// A command, from a list or from a line.
    pub(super) fn words(&mut self, field: &Field) -> Result<Vec<Value>> {
        if !field.is_single() {
            return values(field);
        }
        let line = field.value()?.unwrap_or_default();
        let unclosed = || field.needs("its quotes to be closed");
        let (resolved, is_cut) = split(&line.resolved()).ok_or_else(unclosed)?;
        if is_cut {
            let message = format!(
                "`{}` ends at its first unquoted `;`, `&`, `|`, `<` or `>`, as in Compose",
                field.path
            );
            self.warn(field, &message, "no shell reads it; write `sh -c '...'`");
        }
        let mut variables = line.variables.iter();
        let marked = split(&line.text)
            .unwrap_or_default()
            .0
            .into_iter()
            .map(|text| {
                let variables = variables
                    .by_ref()
                    .take(text.matches(HOLE).count())
                    .cloned()
                    .collect();
                Value { text, variables }
            });
        let marked = Vec::from_iter(marked);
        if marked
            .iter()
            .map(Value::resolved)
            .eq(resolved.iter().cloned())
        {
            return Ok(marked);
        }
        // A variable's own spaces or quotes have changed the words, so each such word is kept by itself.
        let word = |text: String| match marked.iter().find(|it| it.resolved() == text) {
            Some(known) => known.clone(),
            None => Value::from(Variable {
                name: "ARGUMENT".to_owned(),
                value: text,
                origin: Origin::Other(format!("a variable in the command of {}", self.service)),
            }),
        };
        Ok(resolved.into_iter().map(word).collect())
    }

    fn env_file(&mut self, item: &Field) -> Result<Option<EnvFile>> {
        let mut section = item.long_form("path")?;
        let path = section
            .take("path")
            .file()?
            .ok_or_else(|| item.needs("a path"))?;
        let is_required = section.take("required").flag()? != Some(false);
        let is_raw = section.take("format").text()?.as_deref() == Some("raw");
        self.leave_out(section);
        if path.exists() {
            let file = item.layers[0].source.variables.read_file(&path, is_raw);
            return file.map(Some).map_err(|error| error.at(&item.at()));
        }
        let missing = format!("{} does not exist", shown(&path).display());
        if is_required {
            let hint = "create it, as from the project's example file, and run init again";
            return Err(Error::new(missing).at(&item.at()).hint(hint));
        }
        self.warn(
            item,
            &format!("{missing}, so it is left out"),
            "if you create it, run init again",
        );
        Ok(None)
    }

    fn health(&mut self, field: &Field) -> Result<Health> {
        let mut section = field.section()?;
        let test = section.take("test");
        let mut words = values(&test)?;
        let form = match test.is_single() {
            true => "CMD-SHELL".to_owned(),
            false if words.is_empty() => String::new(),
            false => words.remove(0).resolved(),
        };
        let command = match &*form {
            _ if section.take("disable").is_true()? => Some(Vec::new()),
            "" => None,
            "NONE" => Some(Vec::new()),
            "CMD" => Some(words),
            "CMD-SHELL" => Some([vec!["/bin/sh".into(), "-c".into()], words].concat()),
            _ => return Err(test.needs("CMD, CMD-SHELL or NONE as its first item")),
        };
        let health = Health {
            command,
            interval: section.take("interval").parsed(DURATION, units::duration)?,
            timeout: section.take("timeout").parsed(DURATION, units::duration)?,
            retries: section.take("retries").count()?,
        };
        // A readiness probe waits for a slow start by itself.
        section.skip(&["start_period", "start_interval"]);
        self.leave_out(section);
        Ok(health)
    }
}

fn values(field: &Field) -> Result<Vec<Value>> {
    let items = field.latest().items().into_iter();
    items.filter_map(|item| item.value().transpose()).collect()
}

/// Splits a line into words as Compose does, and says whether an operator of the shell cut it short.
///
/// Unlike in a shell, `#` starts no comment, and `\n` and `\t` are escapes.
fn split(line: &str) -> Option<(Vec<String>, bool)> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = line.chars();
    let mut is_cut = false;
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None | Some('"'), '\\') => {
                word.get_or_insert_default().push(match characters.next()? {
                    'n' => '\n',
                    't' => '\t',
                    other => other,
                })
            }
            (None, '"' | '\'') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (Some(open), _) if open == character => quote = None,
            (None, ' ' | '\t' | '\r' | '\n') => words.extend(word.take()),
            (None, ';' | '&' | '|' | '<' | '>') => {
                word.take_if(|word| {
                    character == '>' && word.starts_with(|c: char| c.is_ascii_digit())
                });
                is_cut = true;
                break;
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some((words, is_cut))
}
