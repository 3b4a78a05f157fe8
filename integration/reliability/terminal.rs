//! What `dev` asks on a terminal, and who gets the keys.

use serde_json::json;

use super::shop::{IDLE, Shop};
use crate::support::{Fault, Terminal, eventually};

const QUESTION: &str = "is not a local cluster";
const CTRL_C: &str = "\x03";

fn dev(shop: &Shop, flags: &str) -> Terminal {
    Terminal::start(shop.command(&format!("dev --status-check=false {flags}")))
}

#[track_caller]
fn expect_no_question(shop: &Shop, flags: &str) {
    let mut dev = dev(shop, flags);
    assert_eq!(dev.wait_for(IDLE).type_in(CTRL_C).finish(), Some(0));
    assert!(!dev.output().contains(QUESTION));
}

#[test]
fn dev_asks_once_for_each_context_and_server() {
    let shop = Shop::new();
    let mut refused = dev(&shop, "");
    assert_eq!(refused.wait_for(QUESTION).type_in("\n").finish(), Some(1));
    refused.wait_for("was not confirmed");
    shop.expect_deleted("after a no");

    let mut agreed = dev(&shop, "");
    agreed.wait_for(QUESTION).type_in("y\n").wait_for(IDLE);
    shop.expect_deployed("after a yes");
    assert_eq!(agreed.type_in(CTRL_C).finish(), Some(0));
    let stored = fs_err::read_to_string(shop.home.join(".config/devloop/contexts.yaml")).unwrap();
    assert!(stored.starts_with("format: 1\n"), "{stored}");
    expect_no_question(&shop, "");

    // The same context now leads to another address.
    let _proxy = shop.proxy();
    dev(&shop, "").wait_for(QUESTION).type_in(CTRL_C).finish();
    shop.expect_deleted("after Ctrl-C at the question");
}

#[test]
fn nothing_is_asked_for_a_local_or_allowed_cluster_or_by_other_commands() {
    let shop = Shop::new();
    expect_no_question(&shop, "--allow-context .*");
    expect_no_question(&shop, "--interactive=false");
    let mut run = Terminal::start(shop.command("run --status-check=false"));
    assert_eq!(run.finish(), Some(0));
    shop.devloop("config set local-cluster true").succeeds();
    expect_no_question(&shop, "");
}

#[test]
fn q_asks_before_it_cleans_up() {
    let shop = Shop::new();
    let mut asking = dev(&shop, "--allow-context .*");
    asking
        .wait_for(IDLE)
        .type_in("q")
        .wait_for("Quit and delete");
    asking.type_in("q").wait_for("Still running");
    shop.expect_deployed("after q twice");
    asking.type_in("q").wait_for("Quit and delete").type_in("y");
    assert_eq!(asking.finish(), Some(0));
    shop.expect_deleted("after q and y");

    let mut keeping = dev(&shop, "--allow-context .* --cleanup=false");
    assert_eq!(keeping.wait_for(IDLE).type_in("q").finish(), Some(0));
    shop.expect_deployed("after q with nothing to clean up");
}

#[test]
fn a_login_plugin_gets_every_key_and_the_usual_terminal() {
    let shop = Shop::new();
    let [old, new] = super::credentials::two_tokens(&shop);
    let proxy = shop.proxy();
    shop.write("token", &old).write_script(
        "plugin",
        r#"
        #!/bin/sh
        if [ -e ask ]; then printf 'Password: ' >&2; read -r typed; echo "$typed" >typed; fi
        printf '{"status": {"token": "%s"}}' "$(cat token)"
        "#,
    );
    let plugin = json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": shop.path("plugin"),
        "interactiveMode": "IfAvailable",
    });
    shop.edit_kubeconfig(|settings| settings["users"][0]["user"] = json!({"exec": plugin}));
    let mut dev = dev(&shop, "--allow-context .* --cleanup=false");
    assert!(!dev.wait_for(IDLE).reads_lines());

    shop.write("ask", "").write("token", &new);
    proxy.inject(move |it| {
        it.authorization
            .ends_with(&old)
            .then_some(Fault::Refuse(401))
    });
    shop.set("2");
    assert!(dev.wait_for("Password: ").reads_lines());
    dev.type_in("q\n").wait_for("1 changed");
    assert_eq!(shop.read("typed"), "q\n");

    eventually("single keys again", || !dev.reads_lines());
    assert_eq!(dev.type_in("q").finish(), Some(0));
}
