//! A cancelled build or hook gets the time to clean up, unless the user will not wait.

use nix::sys::signal::Signal;

use super::*;
use crate::support::{eventually, is_alive};

const CUSTOM_BUILD: &str =
    "build: {artifacts: [{image: @ID@, custom: {buildCommand: 'sh slow.sh; exit'}}]}";
const HOOK: &str =
    "build: {artifacts: [{image: @ID@, hooks: {before: [{command: [sh, slow.sh]}]}}]}";

/// `slow.sh` runs until it is cancelled, and then runs `clean_up`.
fn with_slow_script(config: &str, clean_up: &str) -> Workshop {
    let shop = Workshop::new(config);
    let script = format!("trap '{clean_up}' TERM\necho started $$\nwhile :; do sleep 0.1; done\n");
    shop.write("slow.sh", script)
        .write("Dockerfile", "FROM scratch\nLABEL id=@ID@\n");
    shop
}

#[test]
#[ignore = "needs Docker"]
fn devloop_exits_only_after_a_clean_up_that_prints() {
    for config in [CUSTOM_BUILD, HOOK] {
        let clean_up = "echo undoing; sleep 0.3; echo undone; touch undone; exit 1";
        let shop = with_slow_script(config, clean_up);
        let mut build = shop.start("build -t 1 -v=info");
        build.wait_for("started");
        let run = build.stop().exits(130);
        assert!(shop.path("undone").exists(), "no clean-up by {run}");
        // A build's own lines are shown only to explain a failure.
        if config == HOOK {
            run.says_in_order(&["undoing", "undone"]);
        }
    }
}

#[test]
#[ignore = "needs Docker"]
fn a_script_that_will_not_end_is_killed_at_a_second_signal_or_after_the_grace() {
    for is_impatient in [true, false] {
        let shop = with_slow_script(CUSTOM_BUILD, "echo staying");
        let mut build = shop.start("build -t 1 -v=info");
        let started = build.wait_for("started");
        let script = started.rsplit(' ').next().unwrap().parse().unwrap();
        build.signal(Signal::SIGTERM);
        build.wait_for("Ctrl-C again kills them");
        if is_impatient {
            build.ctrl_c();
        }
        build.finish().exits(130);
        eventually("the script to end", || !is_alive(script));
    }
}
