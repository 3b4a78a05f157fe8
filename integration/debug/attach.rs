//! Attaches a real debugger as launch.json says, stops at a breakpoint and reads a variable.
//! `on_node::debug` does so on a kubelet.

use std::process::Stdio;

use serde_json::{Value, json};

use super::clients::{count_by_dap, count_by_inspector};
use super::{programs, start_debug};
use crate::observe::world::{World, with_stand_in};
use crate::support::{Exec, Project, Running, eventually};

/// Starts `debug`, and gives the entry that it writes once the program has printed `sign`.
fn start(project: &Project, sign: &str) -> (Running, Value) {
    let mut debug = start_debug(project, "--launch-json --debug-helpers=local");
    debug.wait_for_anywhere("Wrote \"devloop: app/main\" to .vscode/launch.json");
    debug.wait_for_anywhere(sign);
    let text = project.read(".vscode/launch.json");
    let text = text.replace("${workspaceFolder}", project.dir.to_str().unwrap());
    let mut file: Value = serde_json::from_str(&text).unwrap();
    (debug, file["configurations"][0].take())
}

#[track_caller]
fn check_count(count: &str) {
    assert!(count.parse::<u32>().is_ok_and(|it| it >= 100), "{count}");
}

pub fn to_go(project: World) {
    programs::write_go(&project, "'-gcflags=-N -l'");
    let (mut debug, mut entry) = start(&project, "tick 100");
    debug.wait_for_anywhere(&format!("attach: dlv connect 127.0.0.1:{}", entry["port"]));
    entry["stopOnEntry"] = json!(false);
    let source = project.path("app/main.go");
    check_count(&count_by_dap(&entry, source.to_str().unwrap(), 6));
    debug.stop().succeeds().never_says("optimised");
}

pub fn to_python(mut project: World) {
    programs::write_python(&project);
    project.put_first_on_path(&programs::python_folder());
    let (debug, entry) = start(&project, "tick 100");
    let source = project.path("app/ticks.py");
    check_count(&count_by_dap(&entry, source.to_str().unwrap(), 4));
    debug.stop().succeeds();
}

pub fn to_node(project: World) {
    programs::write_node(&project);
    let (debug, entry) = start(&project, "tick 100");
    let address = format!("127.0.0.1:{}", entry["port"]);
    check_count(&count_by_inspector(&address, "file:///app/app.js", 2));
    debug.stop().succeeds();
}

/// The JVM listens on the pod's loopback, which the stand-in cannot forward to.
pub fn to_java(project: World) {
    programs::write_java(&project);
    let (debug, entry) = start(&project, "] 100");
    let mut jdb = project.program("jdb", &format!("-attach 127.0.0.1:{}", entry["port"]));
    let mut jdb = jdb.stdin(Stdio::piped()).start();
    jdb.wait_for("Initializing jdb");
    jdb.type_in("stop at Ticker:3\n");
    jdb.wait_for("Breakpoint hit");
    let mut count = None;
    eventually("jdb to print the variable", || {
        // jdb tells of the stop before it has a current thread.
        jdb.type_in("print count\n");
        let line = jdb.wait_for("count = ");
        count = line
            .rsplit(' ')
            .next()
            .filter(|it| *it != "null")
            .map(str::to_owned);
        count.is_some()
    });
    check_count(&count.unwrap());
    debug.stop().succeeds();
}

/// This also fills Go's cache, so that little is compiled beside the guest.
#[test]
#[ignore = "needs Docker"]
fn delve_stops_a_plain_go_program_in_an_image_with_nothing_else() {
    to_go(with_stand_in());
}

#[test]
#[ignore = "needs Docker"]
fn the_inspector_stops_a_node_program() {
    to_node(with_stand_in());
}
