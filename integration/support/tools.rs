//! Where programs are found: the repository's `.tools`, then `PATH`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

/// The binary under test: the one that `DEVLOOP_TEST_BINARY` names, or else the one just built.
pub static DEVLOOP: LazyLock<String> = LazyLock::new(|| {
    let named = std::env::var_os("DEVLOOP_TEST_BINARY").filter(|path| !path.is_empty());
    let path = named.unwrap_or(env!("CARGO_BIN_EXE_devloop").into());
    std::path::absolute(path).unwrap().display().to_string()
});

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn search_path() -> OsString {
    let tools = std::env::var_os("DEVLOOP_TOOLS").map_or(repository().join(".tools"), Into::into);
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::iter::once(tools.join("bin")).chain(std::env::split_paths(&inherited));
    std::env::join_paths(folders).unwrap()
}

pub fn find_tool(name: &str) -> Option<PathBuf> {
    which::which_in(name, Some(search_path()), repository()).ok()
}

/// A command that no setting in the user's environment can steer to the user's cluster.
pub fn tool(program: impl AsRef<OsStr>) -> Command {
    const STEERING: [&str; 8] = [
        "DEVLOOP_",
        "SKAFFOLD_",
        "HELM_",
        "KUBERNETES_",
        "XDG_CACHE",
        "XDG_CONFIG",
        "XDG_DATA",
        "XDG_STATE",
    ];
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if STEERING.iter().any(|prefix| text.starts_with(prefix)) || text.contains("COLOR") {
            command.env_remove(&name);
        }
    }
    command
        .env("PATH", search_path())
        .env("KUBECONFIG", "/dev/null")
        // `diagnose` would ask whichever registry a test's config names.
        .env("DEVLOOP_CHECK_MACHINE", "false")
        .stdin(Stdio::null());
    command
}
