//! Starts one container's program under its debugger.

mod python;

use serde_json::{Value, json};

use super::command_line::{CommandLine, escaped};
use super::image::{Executable, Image, base_name};
use super::pod::list;
use super::{Helpers, Runtime, Settings, annotation};
use crate::error::{Error, Result};

const SET_RUNTIME: &str = "set the artifact's `runtimeType` to go, jvm, nodejs, python or netcore";

/// A container that has been rewritten.
pub struct Debugged {
    pub container: Value,
    pub annotation: annotation::Container,
    /// The helper image that must fill `/dbg` for it.
    pub helper: Option<Runtime>,
    pub warnings: Vec<Error>,
}

struct Rewrite<'a> {
    image: &'a Image,
    settings: &'a Settings,
    /// The ports that the pod declares.
    taken: &'a [u16],
    line: CommandLine,
    container: Value,
    helper: Option<Runtime>,
    warnings: Vec<Error>,
}

/// A debugger's protocol and port.
type Port = (&'static str, u16);

/// The error says why the container must stay as it is.
pub fn rewrite(
    container: &Value,
    image: &Image,
    settings: &Settings,
    taken: &[u16],
) -> Result<Debugged> {
    let mut rewrite = Rewrite {
        image,
        settings,
        taken,
        line: CommandLine::of(container, image),
        container: container.clone(),
        helper: None,
        warnings: Vec::new(),
    };
    let has_variable = |name: &str| rewrite.variable(name).is_some();
    let runtime = Runtime::choose(image, &rewrite.line, has_variable).ok_or_else(|| {
        let message = match rewrite.line.program() {
            "" => "it has no command".to_owned(),
            program => format!("nothing shows which language `{program}` is in"),
        };
        Error::new(message).hint(SET_RUNTIME)
    })?;
    let port = match runtime {
        Runtime::Go => Some(rewrite.go()?),
        Runtime::Jvm => Some(rewrite.jvm()?),
        Runtime::Nodejs => Some(rewrite.nodejs()?),
        Runtime::Python => Some(rewrite.python()?),
        Runtime::Netcore => rewrite.debugger(runtime).map(|_| None)?,
    };
    let mut container = rewrite.container;
    rewrite.line.write_to(&mut container);
    if let Some(port) = port {
        declare_port(&mut container, port);
    }
    Ok(Debugged {
        container,
        annotation: annotation::Container {
            artifact: image.artifact.clone(),
            runtime: runtime.id().into(),
            working_dir: image.working_dir().into(),
            ports: (port.map(|(name, port)| (name.into(), port)).into_iter()).collect(),
        },
        helper: rewrite.helper,
        warnings: rewrite.warnings,
    })
}

impl Rewrite<'_> {
    fn go(&mut self) -> Result<Port> {
        let program = self.line.program().to_owned();
        if base_name(&program) == "dlv" {
            // A manifest that was written for Skaffold may start the helper image's Delve itself.
            if program.starts_with("/dbg/") {
                self.debugger(Runtime::Go)?;
            }
            let address = option(&self.line.words, &["--listen", "-l"]);
            return own_port("dlv", address.and_then(port_of));
        }
        let path = self.check_go_program(&program)?;
        let port = self.free_port(56268);
        let listen = format!("--listen=:{port}");
        let added = self.debugger(Runtime::Go)?;
        let mut start = added.clone().unwrap_or_else(|| owned(["/dbg/go/bin/dlv"]));
        start.extend(owned(["exec", "--headless", "--continue"]));
        start.extend(owned(["--accept-multiclient", &listen, "--api-version=2"]));
        if self.line.words.len() > 1 {
            self.line.insert(1, &owned(["--"]));
        }
        if added.is_some() {
            // The helper image's Delve is patched to need neither.
            start.extend(owned([
                "--only-same-user=false",
                "--check-go-version=false",
            ]));
            if let Some(path) = path.filter(|_| !program.contains('/')) {
                self.line.replace(0, &[path]);
            }
        }
        self.line.insert(0, &start);
        Ok(("dlv", port))
    }

    /// Delve ends at once on what it cannot debug, which would crash the pod. Gives the program's path.
    fn check_go_program(&mut self, program: &str) -> Result<Option<String>> {
        let not_go = |what: &str| {
            Err(Error::new(format!("Delve cannot start {what}"))
                .hint("build the Go program in the image, and make it the container's command"))
        };
        let (path, executable) = self.image.find(&self.line).unzip();
        match executable {
            _ if program.is_empty() => return not_go("a container with no command"),
            _ if base_name(program) == "go" => return not_go("a program through `go`"),
            Some(Executable::Go {
                has_debug_info: false,
                ..
            }) => {
                let message = format!("the Go program `{program}` has no debug information");
                return Err(Error::new(message).hint("build it without `-s` and `-w` in -ldflags"));
            }
            Some(Executable::Go { is_optimised, .. }) => {
                let message = format!("`{program}` is optimised, which hides lines and variables");
                let hint = "declare `ARG SKAFFOLD_GO_GCFLAGS`, and pass -gcflags=\"$SKAFFOLD_GO_GCFLAGS\" to `go build`";
                (self.warnings).extend(is_optimised.then(|| Error::new(message).hint(hint)));
            }
            None if !program.ends_with(".sh") => {}
            _ => return not_go(&format!("`{program}`, which is not a Go program")),
        }
        Ok(path)
    }

    fn jvm(&mut self) -> Result<Port> {
        const VARIABLE: &str = "JAVA_TOOL_OPTIONS";
        let agent = self.options_with(VARIABLE).into_iter().find_map(|word| {
            let settings = word.strip_prefix("-agentlib:jdwp=");
            settings
                .or(word.strip_prefix("-Xrunjdwp:"))
                .map(str::to_owned)
        });
        if let Some(agent) = agent {
            let address = agent.split(',').find_map(|it| it.strip_prefix("address="));
            return own_port("jdwp", address.and_then(port_of));
        }
        let port = self.free_port(5005);
        let agent =
            format!("-agentlib:jdwp=transport=dt_socket,server=y,address={port},suspend=n,quiet=y");
        self.edit_variable(VARIABLE, |old| joined(old, " ", &agent))?;
        Ok(("jdwp", port))
    }

    fn nodejs(&mut self) -> Result<Port> {
        const VARIABLE: &str = "NODE_OPTIONS";
        let existing = self.options_with(VARIABLE).into_iter().find_map(|word| {
            let (name, address) = word.split_once('=').unwrap_or((&word, ""));
            let is_inspect = matches!(name, "--inspect" | "--inspect-brk" | "--inspect-wait");
            is_inspect.then(|| port_of(address).unwrap_or(9229))
        });
        let port = existing.unwrap_or_else(|| self.free_port(9229));
        let inspect = format!("--inspect=0.0.0.0:{port}");
        match base_name(self.line.program()) {
            _ if existing.is_some() => {}
            "node" | "nodemon" => self.line.insert(1, &[inspect]),
            "npm" => {
                let own = self.line.words.iter().take_while(|word| *word != "--");
                (self.line).insert(own.count(), &[format!("--node-options={inspect}")]);
            }
            _ => self.edit_variable(VARIABLE, |old| joined(old, " ", &inspect))?,
        }
        // The inspector is part of Node. The helper only keeps tools such as yarn off its port.
        if self.settings.helpers == Helpers::Registry && self.variable("PATH").is_some() {
            self.edit_variable("PATH", |old| joined("/dbg/nodejs/bin", ":", old))?;
            self.helper = Some(Runtime::Nodejs);
        }
        Ok(("devtools", port))
    }

    /// The words that start the debugger in the image, or `None` for the one in the helper image.
    fn debugger(&mut self, runtime: Runtime) -> Result<Option<Vec<String>>> {
        let missing = match self.image.debuggers.get(&runtime) {
            Some(Ok(words)) => return Ok(Some(words.clone())),
            Some(Err(reason)) => Error::new(reason).hint(how_to_get(runtime)),
            None => {
                Error::new("only the manifest shows its language, so the image got no debugger")
                    .hint(format!("set the artifact's `runtimeType` to {runtime}"))
            }
        };
        match self.settings.helpers {
            Helpers::Local => return Err(missing),
            Helpers::Auto => self.warnings.push(missing.note(format!(
                "it will use {}/{runtime}, which may be out of date or gone",
                self.settings.registry
            ))),
            Helpers::Registry => {}
        }
        self.helper = Some(runtime);
        Ok(None)
    }

    fn free_port(&self, first: u16) -> u16 {
        let mut ports = first..=u16::MAX;
        ports.find(|it| !self.taken.contains(it)).unwrap_or(first)
    }

    /// The program's words, and those of a variable that it takes options from.
    fn options_with(&self, variable: &str) -> Vec<String> {
        let value = self.variable(variable).unwrap_or_default();
        let more = value.split_whitespace().map(str::to_owned);
        self.line.words.iter().cloned().chain(more).collect()
    }

    /// As a manifest would spell it. It is empty if it comes from `valueFrom`.
    fn variable(&self, name: &str) -> Option<String> {
        let mut entries = self.container["env"].as_array().into_iter().flatten();
        match entries.rfind(|entry| entry["name"] == name) {
            Some(entry) => Some(entry["value"].as_str().unwrap_or_default().to_owned()),
            None => self.image.env.get(name).map(|value| escaped(value)),
        }
    }

    fn edit_variable(&mut self, name: &str, edit: impl Fn(&str) -> String) -> Result<()> {
        let mut old = self.variable(name).unwrap_or_default();
        let entries = list(&mut self.container, "env");
        if let Some(entry) = entries.iter_mut().rfind(|entry| entry["name"] == name) {
            let Some(sources) = entry["valueFrom"].as_object() else {
                entry["value"] = edit(&old).into();
                return Ok(());
            };
            if sources.values().any(|source| source["optional"] == true) {
                let message =
                    format!("{name} comes from an optional key, so it cannot be added to");
                return Err(Error::new(message).hint("make the key required, or give a `value`"));
            }
            // Only the kubelet knows the value, and it expands a variable that comes earlier.
            entry["name"] = format!("{name}_BEFORE_DEBUG").into();
            old = format!("$({name}_BEFORE_DEBUG)");
        }
        entries.push(json!({"name": name, "value": edit(&old)}));
        Ok(())
    }
}

fn how_to_get(runtime: Runtime) -> &'static str {
    match runtime {
        Runtime::Go => {
            "run `go install github.com/go-delve/delve/cmd/dlv@latest` with GOOS=linux and the image's GOARCH, or pass --debugger-dir"
        }
        Runtime::Python => "run `pip install --target DIR debugpy`, and pass --debugger-dir DIR",
        _ => "pass the folder that holds vsdbg for Linux as --debugger-dir",
    }
}

/// For a debugger that the container starts by itself.
fn own_port(protocol: &'static str, port: Option<u16>) -> Result<Port> {
    let unknown = || {
        Error::new("it starts a debugger of its own, on no port that devloop can read")
            .hint("give the debugger a fixed port, written as a number")
    };
    Ok((protocol, port.ok_or_else(unknown)?))
}

/// A port's name and its number must each be unique in the container.
fn declare_port(container: &mut Value, (name, port): Port) {
    let ports = list(container, "ports");
    ports.retain(|it| it["name"] == name || it["containerPort"] != port);
    match ports.iter_mut().find(|it| it["name"] == name) {
        Some(entry) => entry["containerPort"] = port.into(),
        None => ports.push(json!({"name": name, "containerPort": port})),
    }
}

/// The value in `--name=value` or `--name value`.
fn option<'a>(words: &'a [String], names: &[&str]) -> Option<&'a str> {
    let mut own = words.iter().take_while(|word| *word != "--").enumerate();
    own.find_map(|(index, word)| match word.split_once('=') {
        Some((name, value)) => names.contains(&name).then_some(value),
        None if names.contains(&word.as_str()) => words.get(index + 1).map(String::as_str),
        None => None,
    })
}

fn port_of(address: &str) -> Option<u16> {
    let port = address.rsplit(':').next()?.parse().ok();
    port.filter(|port| *port > 0)
}

fn joined(first: &str, separator: &str, second: &str) -> String {
    let parts = [first, second].into_iter().filter(|it| !it.is_empty());
    Vec::from_iter(parts).join(separator)
}

fn owned<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}
