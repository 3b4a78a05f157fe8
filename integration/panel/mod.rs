//! The panel under the log of `dev`, in tmux.

mod tmux;

use tmux::{PROMPT, Tmux};

use crate::observe::world::{IDLE, pods};
use crate::page::{DEV, deployments, running_services};
use crate::support::{DEVLOOP, Terminal, eventually};

#[track_caller]
fn expect_prompt_and_no_panel(terminal: &Tmux) {
    terminal.wait_until("the prompt, and no panel", |text| {
        text.ends_with(PROMPT) && !text.contains("──") && !text.contains("↑↓")
    });
}

#[test]
fn failing_rows_come_first_and_healthy_ones_fold() {
    let names = Vec::from_iter((1..=20).map(|number| format!("app{number:02}")));
    let project = deployments(&names);
    let terminal = Tmux::start(&project, 80, DEV);
    terminal.wait_for(IDLE);
    let panel = terminal.panel_with("and 12 ready: app09");
    assert_eq!(panel.len(), 11, "{panel:#?}");
    assert!(panel[1].contains("● app01"), "{panel:#?}");

    project.edit("k8s/app17.yaml", "replicas: 0", "replicas: -1");
    let panel = terminal.panel_with("      k8s/app17.yaml:");
    assert!(panel[0].starts_with("1 failed"), "{panel:#?}");
    assert!(panel[1].contains("✗ app17"), "{panel:#?}");
    assert!(panel[2].contains("k8s/app17.yaml:"), "{panel:#?}");

    terminal.press("Down").panel_with("> ✗ app17");
    terminal.press("j").panel_with("> ● app01");
    terminal.press("p").panel_with("> ‖ app01");
    terminal.press("p").panel_with("> ● app01");
    terminal.press("Escape").panel_with("q quit");

    // The error names the file, whose name tries to clear the screen and to add a line.
    project.write("k8s/a\x1b[2J\nb.yaml", "{");
    let panel = terminal.panel_with("k8s/a\\u{1b}[2J b.yaml");
    assert!(panel.len() <= 11, "{panel:#?}");

    terminal.press("q").panel_with("Quit and delete");
    terminal.press("y").wait_for("20 deleted");
    expect_prompt_and_no_panel(&terminal);
}

#[test]
fn the_terminal_is_whole_after_a_resize_a_suspension_and_a_crash() {
    let project = deployments(&["api", "web"]);
    let terminal = Tmux::start(&project, 120, &format!("{DEV} --cleanup=false"));
    terminal.wait_for(IDLE);
    for columns in [120, 50, 100] {
        terminal.run(&format!("resize-window -x {columns} -y 24"));
        eventually("a heading of the new width", || {
            terminal.panel_with("● web")[0].chars().count() == columns - 4
        });
    }

    terminal.press("C-z");
    expect_prompt_and_no_panel(&terminal);
    terminal.enter("bg");
    project.edit("k8s/web.yaml", "replicas: 0", "replicas: 1");
    assert!(!terminal.wait_for("changed Deployment/web").contains("──"));
    terminal.enter("fg");
    terminal.panel_with("● api");
    terminal.press("Down").panel_with("> ● api");

    terminal.press(r"'C-\'");
    expect_prompt_and_no_panel(&terminal);
    assert!(terminal.text().contains("created Deployment/api"));
}

/// bash repairs the settings by itself after a crash, so this test has no shell.
#[test]
fn a_crash_puts_back_the_terminals_settings() {
    let project = deployments(&["web"]);
    let mut command = project.program("sh", r#"-c 'ulimit -c 0; exec "$@"' sh"#);
    command.arg(&*DEVLOOP).args(DEV.split(' '));
    let mut dev = Terminal::start(command);
    assert!(!dev.wait_for(IDLE).reads_lines());
    assert_eq!(dev.type_in("\x1c").finish(), None);
    assert!(dev.reads_lines());
}

#[test]
#[ignore = "needs Docker"]
fn keys_filter_the_log_to_a_service_and_restart_it() {
    let project = running_services(&["api", "web"]);
    for name in ["api", "web"] {
        let chatter = format!("while sleep 0.2; do echo {name} says $((n += 1)); done &\nexec");
        project.edit(&format!("{name}/start.sh"), "exec", &chatter);
    }
    let terminal = Tmux::start(&project, 120, "dev --allow-context .*");
    terminal.wait_for("api says");
    terminal.wait_for("web says");
    let panel = terminal.panel_with("1/1");
    assert!(panel[1].contains("api") && panel[1].contains("http://"));

    terminal.press("Down").panel_with("s restart");
    terminal.press("l").panel_with("log of api only");
    let since_filter = |text: &str| text.split("The log of api").nth(1).unwrap_or("").to_owned();
    let text = terminal.wait_until("more lines of api", |text| {
        since_filter(text).matches("api says").count() > 25
    });
    assert!(!since_filter(&text).contains("web says"), "{text}");
    terminal.press("l");
    terminal.wait_until("web again", |text| since_filter(text).contains("web says"));

    let before = (pods(&project, "api"), pods(&project, "web"));
    terminal.press("s");
    eventually("a new pod", || pods(&project, "api") != before.0);
    assert_eq!(pods(&project, "web"), before.1);
}
