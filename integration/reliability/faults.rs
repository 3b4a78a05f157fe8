//! Faults on single requests. Each ends in the right state or a clear error, never a hang.

use std::time::{Duration, Instant};

use super::shop::{IDLE, RUN, Shop};
use crate::support::{Fault, Project, Proxy, Request, eventually};

/// Hits the first `count` requests that `chosen` picks.
fn hit(
    proxy: &Proxy,
    fault: Fault,
    mut count: usize,
    mut chosen: impl FnMut(&Request) -> bool + Send + 'static,
) {
    proxy.inject(move |request| {
        (count > 0 && chosen(request)).then(|| {
            count -= 1;
            fault
        })
    });
}

/// Deploys, prunes and deletes, calling `disturb` before each.
fn life_cycle(shop: &Shop, when: &str, mut disturb: impl FnMut()) {
    shop.add_extra();
    disturb();
    shop.devloop(RUN).succeeds();
    shop.expect_deployed(when);
    shop.drop_extra();
    disturb();
    shop.devloop(RUN).succeeds();
    shop.expect_deployed(when);
    disturb();
    shop.devloop("delete").succeeds();
    shop.expect_deleted(when);
}

#[test]
fn passing_faults_at_random_requests_change_nothing() {
    use Fault::{Drop, LoseReply, Refuse};
    let shop = Shop::new();
    let proxy = shop.proxy();
    let faults = [
        Refuse(500),
        Refuse(502),
        Refuse(503),
        Refuse(504),
        Drop,
        LoseReply,
    ];
    for (seed, fault) in (0..).zip(faults) {
        let mut random = fastrand::Rng::with_seed(seed);
        life_cycle(&shop, &format!("{fault:?}, seed {seed}"), || {
            let mut random = random.fork();
            hit(&proxy, fault, 3, move |_| random.f32() < 0.3);
        });
    }
    let refused = proxy
        .requests()
        .into_iter()
        .filter(|it| it.answer.is_none());
    assert!(refused.count() >= 15);
}

#[test]
fn a_reply_lost_after_each_write_took_effect_changes_nothing() {
    let shop = Shop::new();
    let proxy = shop.proxy();
    life_cycle(&shop, "every write lost its first reply", || {
        let mut seen = std::collections::HashSet::new();
        hit(&proxy, Fault::LoseReply, 30, move |it| {
            it.is_write() && seen.insert((it.path.clone(), it.body.clone()))
        });
    });
}

#[test]
fn a_lost_reply_leaves_no_second_object_with_a_generated_name() {
    let shop = Shop::new();
    let proxy = shop.proxy();
    shop.write(
        "k8s/generated.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: made-, labels: {shop: made}}}",
    );
    hit(&proxy, Fault::LoseReply, 1, |it| {
        it.is_write() && it.mentions(r#""shop":"made""#)
    });
    shop.devloop(RUN).succeeds();
    assert_eq!(shop.list("configmaps -l shop=made").len(), 1);
    shop.devloop("delete").succeeds();
    shop.expect_deleted("after a lost reply");
}

#[test]
fn retry_after_is_honoured() {
    let shop = Shop::new();
    let proxy = shop.proxy();
    let (arrived, arrivals) = std::sync::mpsc::channel();
    let mut is_first = true;
    proxy.inject(move |request| {
        let is_chosen = request.is_write() && request.path.ends_with("/settings");
        (is_chosen && arrived.send(Instant::now()).is_ok() && std::mem::take(&mut is_first))
            .then_some(Fault::Refuse(429))
    });
    shop.devloop(RUN).succeeds();
    shop.expect_deployed("after a 429");
    let arrivals: Vec<_> = arrivals.try_iter().collect();
    assert!(arrivals[1] - arrivals[0] >= Duration::from_secs(1));
}

#[test]
fn a_lasting_server_error_is_named_and_nothing_is_pruned() {
    let shop = Shop::new();
    let proxy = shop.proxy();
    shop.devloop(RUN).succeeds();
    shop.drop_extra();
    shop.set("2");
    proxy.inject(|it| {
        (it.is_write() && it.path.ends_with("/settings")).then_some(Fault::Refuse(500))
    });
    shop.devloop(RUN)
        .fails()
        .says("settings.yaml")
        .says("etcdserver: request timed out");
    assert!(shop.exists("secret/extra"));
    proxy.heal();
    shop.devloop(RUN).succeeds();
    shop.expect_deployed("once the server is well");
}

#[test]
fn a_stalled_connection_is_replaced() {
    let shop = Shop::new();
    let proxy = shop.proxy();
    let mut dev = shop.dev();
    proxy.freeze_connections();
    shop.expect_edit_deployed(&mut dev, "2");
    dev.stop();
    shop.expect_deleted("after a stall");
}

#[test]
fn an_edit_that_was_refused_in_dev_holds_back_pruning_until_enter_sends_it_again() {
    let shop = Shop::new();
    let proxy = shop.proxy();
    let mut dev = shop.dev();
    proxy.inject(|request| request.is_write().then_some(Fault::Refuse(403)));
    shop.set("2");
    dev.wait_for("error:");
    proxy.heal();
    shop.drop_extra();
    dev.wait_for("stays until ConfigMap/settings is fixed");
    assert!(shop.exists("configmap/extra"));
    dev.type_in("\n");
    dev.wait_for("2 pruned");
    dev.wait_for(IDLE);
    assert_eq!(shop.field("configmap/settings", "/data/value"), "2");
}

#[test]
fn the_status_check_outlives_expired_and_dropped_watches() {
    let project = Project::with_cluster();
    project.write(
        "skaffold.yaml",
        "{apiVersion: skaffold/v4beta11, kind: Config, manifests: {rawYaml: [pod.yaml]}}",
    );
    project.write(
        "pod.yaml",
        "
        apiVersion: v1
        kind: Pod
        metadata: {name: web}
        spec: {schedulerName: none, containers: [{name: web, image: none}]}
        ",
    );
    eventually("the namespace's account", || {
        project.exists("serviceaccount/default")
    });
    let proxy = project.proxy();
    let is_pod_watch = |it: &Request| it.is_watch() && it.path.ends_with("/pods");
    hit(&proxy, Fault::ExpireWatch, 2, is_pod_watch);
    let run = project.start("run");
    eventually("a watch that lasts", || {
        proxy
            .requests()
            .iter()
            .any(|it| is_pod_watch(it) && it.answer.is_some())
    });

    proxy.go_down();
    let ready =
        r#"{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}"#;
    project
        .kubectl(&format!(
            "patch pod web --subresource status --type merge -p '{ready}'"
        ))
        .succeeds();
    proxy.heal();
    run.finish().succeeds();
}
