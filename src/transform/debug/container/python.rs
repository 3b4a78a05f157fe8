//! Starts a Python script or module under debugpy, or under the helper image's launcher.

use super::{Port, Rewrite, option, own_port, owned, port_of};
use crate::error::{Error, Result};
use crate::transform::debug::{Executable, Runtime};

impl Rewrite<'_> {
    pub(super) fn python(&mut self) -> Result<Port> {
        let words = &self.line.words;
        let runs = |module: &str| {
            let is_pair = |pair: &[String]| pair[0] == "-m" && pair[1] == module;
            words.windows(2).any(is_pair) || words.contains(&format!("-m{module}"))
        };
        if runs("debugpy") {
            return own_port("dap", option(words, &["--listen"]).and_then(port_of));
        }
        if runs("ptvsd") {
            return own_port(
                "dap",
                option(words, &["--port"]).map_or(Some(5678), port_of),
            );
        }
        let program = self.line.program().to_owned();
        let is_interpreter = Runtime::of_name(&program) == Some(Runtime::Python);
        let found = self.image.find(&self.line).filter(|_| !is_interpreter);
        let not_python = || {
            Error::new(format!("`{program}` is neither Python nor a script for it")).hint(
                "start Python from the container's command, or with `exec \"$@\"` in a script",
            )
        };
        let is_python = Runtime::of_program(self.image, &self.line) == Some(Runtime::Python);
        if !is_python && (found.is_some() || program.is_empty() || program.ends_with(".sh")) {
            return Err(not_python());
        }
        let port = self.free_port(5678);
        let Some(mut debugpy) = self.debugger(Runtime::Python)? else {
            let (mode, protocol) = match self.settings.uses_pydevd {
                true => ("pydevd", "pydevd"),
                false => ("debugpy", "dap"),
            };
            let (launcher, number) = ("/dbg/python/launcher", port.to_string());
            let start = owned([launcher, "--mode", mode, "--port", &number, "--"]);
            self.line.insert(0, &start);
            return Ok((protocol, port));
        };
        debugpy.extend(owned(["--listen", &format!("0.0.0.0:{port}")]));
        match found {
            Some((path, Executable::Script { interpreter, .. })) => {
                let words = [interpreter.clone(), debugpy, vec![path]].concat();
                self.line.replace(0, &words);
            }
            _ if is_interpreter => self.insert_after_python_options(debugpy)?,
            _ => return Err(not_python()),
        }
        Ok(("dap", port))
    }

    fn insert_after_python_options(&mut self, mut debugpy: Vec<String>) -> Result<()> {
        let mut index = 1;
        while let Some(word) = self.line.words.get(index).cloned() {
            let Some(letters) = word
                .strip_prefix('-')
                .filter(|_| word != "-m" && word != "-c")
            else {
                self.line.insert(index, &debugpy);
                return Ok(());
            };
            // The first of these letters takes the rest of the word, or else the next word.
            let valued = letters
                .find(['m', 'c', 'W', 'X'])
                .filter(|_| !letters.starts_with('-'));
            let (switches, rest) = letters.split_at(valued.unwrap_or(letters.len()));
            if rest.starts_with(['m', 'c']) {
                // debugpy takes `-m app`, but neither `-mapp` nor `-um app`.
                debugpy.splice(..0, (!switches.is_empty()).then(|| format!("-{switches}")));
                debugpy.push(format!("-{}", &rest[..1]));
                debugpy.extend((rest.len() > 1).then(|| rest[1..].to_owned()));
                self.line.replace(index, &debugpy);
                return Ok(());
            }
            index += if rest.len() == 1 { 2 } else { 1 };
        }
        Err(Error::new("it gives Python no script or module to run"))
    }
}
