//! `kill -9` at every request: the next `run` converges, the next `delete` leaves nothing, and
//! nobody else's object is lost.

use nix::sys::signal::Signal;

use super::shop::{RUN, Shop};
use crate::support::{Fault, Project, Proxy, eventually};

/// Lets exactly `allowed` requests reach the server, then kills devloop. False if it finished first.
fn kill_after(allowed: usize, project: &Project, proxy: &Proxy, arguments: &str) -> bool {
    let (before, mut seen) = (proxy.request_count(), 0);
    proxy.inject(move |_| {
        seen += 1;
        (seen > allowed).then_some(Fault::Stall)
    });
    let mut devloop = project.start(arguments);
    let is_held = || proxy.request_count() > before + allowed;
    eventually("the last request", || is_held() || !devloop.is_running());
    let killed = is_held();
    if killed {
        devloop.signal(Signal::SIGKILL);
        devloop.finish();
    } else {
        devloop.finish().succeeds();
    }
    proxy.drain();
    proxy.heal();
    killed
}

/// Runs `trial` with one more request allowed each time, until it says that devloop finished.
fn at_every_request(mut trial: impl FnMut(usize) -> bool) {
    let kills = (1..).take_while(|allowed| trial(*allowed)).count();
    assert!(kills >= 5, "only {kills} requests were seen");
}

/// `prepare` starts from nothing deployed.
fn recovers_from_a_kill(arguments: &str, prepare: impl Fn(&Shop)) {
    let shop = Shop::new();
    let proxy = shop.proxy();
    at_every_request(|allowed| {
        let when = format!("`{arguments}` was killed after {allowed} requests");
        let mut killed = false;
        for run_again in [false, true] {
            prepare(&shop);
            killed |= kill_after(allowed, &shop, &proxy, arguments);
            if run_again {
                shop.devloop(RUN).succeeds();
                shop.expect_deployed(&when);
            }
            shop.devloop("delete").succeeds();
            shop.expect_deleted(&when);
        }
        killed
    });
}

#[test]
fn a_first_run() {
    recovers_from_a_kill(RUN, |_| {});
}

#[test]
fn a_run_that_prunes() {
    recovers_from_a_kill(RUN, |shop| {
        shop.add_extra();
        shop.devloop(RUN).succeeds();
        shop.drop_extra();
    });
}

#[test]
fn a_delete() {
    recovers_from_a_kill("delete", |shop| drop(shop.devloop(RUN).succeeds()));
}

/// The inventory's home is then something that the project itself creates and deletes.
#[test]
fn a_project_that_creates_its_own_namespace() {
    let project = Project::with_cluster();
    let proxy = project.proxy();
    project.write(
        "skaffold.yaml",
        "{apiVersion: skaffold/v4beta11, kind: Config, manifests: {rawYaml: [all.yaml]}}",
    );
    for killed_command in [RUN, "delete"] {
        at_every_request(|allowed| {
            // A new name each time, since a namespace takes seconds to go.
            let name = format!("@ID@-{}-{allowed}", &killed_command[..3]);
            let metadata = format!("metadata: {{name: {name}, labels: {{shop: @ID@}}}}");
            let kinds = [
                ("v1", "ConfigMap"),
                ("rbac.authorization.k8s.io/v1", "ClusterRole"),
                ("v1", "Namespace"),
            ];
            let objects = kinds.map(|(version, kind)| {
                format!("---\n{{apiVersion: {version}, kind: {kind}, {metadata}}}\n")
            });
            project.write("all.yaml", objects.concat());
            if killed_command == "delete" {
                project.devloop(&format!("{RUN} -n {name}")).succeeds();
            }
            let killed = kill_after(
                allowed,
                &project,
                &proxy,
                &format!("{killed_command} -n {name}"),
            );
            project.devloop(&format!("delete -n {name}")).succeeds();
            let left = project.list("namespaces,clusterroles -l shop=@ID@");
            assert!(
                left.is_empty(),
                "`{killed_command}` killed after {allowed} requests left {left:#?}"
            );
            killed
        });
    }
}
