//! A shell in a tmux server of the test's own, to see what a real terminal makes of the output.

use std::process::Command;

use crate::support::{DEVLOOP, Exec, Project, eventually_some};

pub const PROMPT: &str = "prompt>";

pub struct Tmux<'a>(&'a Project);

impl<'a> Tmux<'a> {
    /// Runs devloop from the shell, in a terminal of 24 lines.
    pub fn start(project: &'a Project, columns: u16, arguments: &str) -> Self {
        let tmux = Self(project);
        let shell = format!("env PS1='{PROMPT}' HISTFILE= bash --norc --noprofile");
        let mut start = tmux.command(&format!("new-session -d -x {columns} -y 24 {shell}"));
        start.env("UNDER_TEST", &*DEVLOOP).run().succeeds();
        tmux.wait_for(PROMPT);
        tmux.enter(&format!("set -f; ulimit -c 0; \"$UNDER_TEST\" {arguments}"));
        tmux
    }

    fn command(&self, arguments: &str) -> Command {
        let server = "-u -f /dev/null -S ../tmux";
        self.0.program("tmux", &format!("{server} {arguments}"))
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        self.command(arguments).run().succeeds().stdout
    }

    pub fn enter(&self, line: &str) {
        let mut send = self.command("send-keys");
        send.args([line, "Enter"]).run().succeeds();
    }

    /// Presses one key, such as `Down` or `C-z`.
    pub fn press(&self, key: &str) -> &Self {
        self.run(&format!("send-keys {key}"));
        self
    }

    /// The screen, and all that has scrolled off it.
    pub fn text(&self) -> String {
        self.run("capture-pane -p -S -").trim_end().to_owned()
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        eventually_some(what, || Some(self.text()).filter(|text| holds(text)))
    }

    #[track_caller]
    pub fn wait_for(&self, wanted: &str) -> String {
        self.wait_until(wanted, |text| text.contains(wanted))
    }

    /// Waits for a whole panel with this text, which must be the only one, and gives its lines.
    #[track_caller]
    pub fn panel_with(&self, wanted: &str) -> Vec<String> {
        eventually_some(&format!("one panel, with {wanted:?}"), || {
            let text = self.text();
            let [_, panel] = text.split("\n── ").collect::<Vec<_>>()[..] else {
                return None;
            };
            let is_whole = ["↑↓ choose", "Quit and delete"].map(|end| panel.contains(end));
            let lines = panel.lines().map(str::to_owned).collect();
            (panel.contains(wanted) && is_whole.contains(&true)).then_some(lines)
        })
    }
}

impl Drop for Tmux<'_> {
    #[expect(clippy::print_stderr, reason = "the test runner shows it on failure")]
    fn drop(&mut self) {
        if std::thread::panicking() {
            let screen = self.command("capture-pane -p -S -100").run().stdout;
            eprintln!("--- the terminal:\n{screen}---");
        }
        self.command("kill-server").run();
    }
}
