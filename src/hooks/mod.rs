//! Runs host hooks, in order, with the variables that Skaffold gives them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::config::model::HostHook;
use crate::error::{Code, Error, Result};
use crate::event::{Event, LogSource, Reporter};
use crate::location::absolute;
use crate::program::Program;

/// What the hooks of one stage run with. Cheap to clone and extend.
#[derive(Debug, Clone, Default)]
pub struct HookEnv {
    work_dir: PathBuf,
    variables: Vec<(String, OsString)>,
}

impl HookEnv {
    /// `work_dir` is the project's: hooks with no `dir` run there.
    pub fn new(work_dir: &Path) -> Self {
        let env = Self {
            work_dir: work_dir.to_owned(),
            variables: Vec::new(),
        };
        env.with("WORK_DIR", work_dir)
    }

    /// Adds `SKAFFOLD_<name>`, unless devloop's own environment has it.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        let name = format!("SKAFFOLD_{name}");
        if std::env::var_os(&name).is_none() {
            self.variables.push((name, value.into()));
        }
        self
    }

    #[must_use]
    pub fn with_optional(self, name: &str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.with(name, value.to_string()),
            None => self,
        }
    }

    /// Points a hook's `kubectl` and `helm` at the kubeconfig that devloop was given.
    #[must_use]
    pub fn with_kubeconfig(mut self, file: Option<&Path>) -> Self {
        let variable = file.map(|file| ("KUBECONFIG".to_owned(), absolute(file).into()));
        self.variables.extend(variable);
        self
    }

    /// The variable that [`Self::with_kubeconfig`] set, for a program that is no hook.
    pub fn kubeconfig(&self) -> Option<(String, OsString)> {
        let mut variables = self.variables.iter();
        variables.rfind(|(name, _)| name == "KUBECONFIG").cloned()
    }

    /// Runs each hook, and stops at the first that fails. `module_dir` is the base of their `dir`.
    pub async fn run_all(
        &self,
        hooks: &[HostHook],
        module_dir: &Path,
        reporter: &Reporter,
    ) -> Result<()> {
        for hook in hooks {
            self.run(hook, module_dir, reporter).await?;
        }
        Ok(())
    }

    pub async fn run(&self, hook: &HostHook, module_dir: &Path, reporter: &Reporter) -> Result<()> {
        if hook.with_change {
            let error = Error::new("`withChange` works only under `manifests.hooks.after`");
            return Err(error.at(&hook.command.at));
        }
        match self.program(hook, module_dir)? {
            Some(program) => relay(program, hook, reporter).await,
            None => Ok(()),
        }
    }

    /// Runs a hook with `input` on its stdin. With `withChange`, the result is its stdout.
    pub async fn pipe(
        &self,
        hook: &HostHook,
        module_dir: &Path,
        input: &str,
        reporter: &Reporter,
    ) -> Result<Option<String>> {
        let Some(program) = self.program(hook, module_dir)? else {
            return Ok(None);
        };
        let program = program.input(input);
        if !hook.with_change {
            return relay(program, hook, reporter).await.map(|()| None);
        }
        let printed = program.text().await;
        printed.map(Some).map_err(|error| failed(hook, error))
    }

    /// `None` if the hook is for other systems.
    fn program(&self, hook: &HostHook, module_dir: &Path) -> Result<Option<Program>> {
        if !hook.os.is_empty() && !hook.os.iter().any(|name| name == system_name()) {
            return Ok(None);
        }
        let Some((name, args)) = hook.command.split_first() else {
            return Err(Error::new("this hook has no `command`").at(&hook.command.at));
        };
        let dir = hook.dir.as_ref().filter(|dir| !dir.is_empty());
        let dir = dir.map_or_else(|| self.work_dir.clone(), |dir| module_dir.join(&**dir));
        // Systems differ on whether `./script` is found from the new folder or the old.
        let is_path = Path::new(name).components().count() > 1;
        let name = if is_path {
            absolute(dir.join(name))
        } else {
            name.into()
        };
        let program = Program::new(name).args(args).dir(dir);
        Ok(Some(program.envs(self.variables.iter().cloned())))
    }
}

async fn relay(program: Program, hook: &HostHook, reporter: &Reporter) -> Result<()> {
    let reporter = reporter.clone();
    let log = move |line| {
        let source = LogSource::Hook;
        reporter.send(Event::Log { source, line });
    };
    let outcome = program.relay(log).await;
    outcome.map_err(|error| failed(hook, error))
}

fn failed(hook: &HostHook, error: Error) -> Error {
    error
        .about("hook")
        .at(&hook.command.at)
        .with_code(Code::Hook)
}

/// Configs use Go's names.
fn system_name() -> &'static str {
    match std::env::consts::OS {
        "macos" => "darwin",
        other => other,
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn shell(script: &str) -> HostHook {
        HostHook {
            command: ["sh", "-c", script].map(String::from).to_vec().into(),
            ..HostHook::default()
        }
    }

    #[tokio::test]
    async fn hooks_run_in_order_until_one_fails() {
        let elsewhere = HostHook {
            os: vec!["plan9".into()],
            ..shell("echo skipped")
        };
        let in_module = HostHook {
            dir: Some("dev".into()),
            ..shell("pwd")
        };
        let first = shell("echo $SKAFFOLD_IMAGE $SKAFFOLD_WORK_DIR $PWD");
        let hooks = [
            first,
            elsewhere,
            in_module,
            shell("exit 3"),
            shell("echo late"),
        ];
        let reporter = Reporter::default();
        let (_, events) = reporter.subscribe();
        let env = HookEnv::new(Path::new("/usr")).with("IMAGE", "web:1");
        let outcome = env.run_all(&hooks, Path::new("/"), &reporter).await;
        assert_eq!(
            outcome.unwrap_err().message(),
            "hook: `sh` failed (exit status: 3)"
        );
        let lines = events.take().into_iter().map(|event| match event {
            Event::Log { line, .. } => line,
            other => format!("{other:?}"),
        });
        assert_eq!(lines.collect::<Vec<_>>(), ["web:1 /usr /usr", "/dev"]);
    }
}
