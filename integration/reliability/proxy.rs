//! The proxy does what the fault tests rely on, judged by kubectl.

use std::time::{Duration, Instant};

use crate::support::{Exec, Fault, Project};

#[test]
fn a_lost_reply_takes_effect_and_a_dropped_request_does_not() {
    let project = Project::with_cluster();
    let proxy = project.proxy();
    let create = |name| {
        let arguments = format!("create configmap {name}");
        project.program("kubectl", &arguments).run()
    };
    create("passed").succeeds();
    proxy.inject(|request| request.is_write().then_some(Fault::LoseReply));
    create("lost").fails();
    proxy.inject(|request| request.is_write().then_some(Fault::Drop));
    create("dropped").fails();
    proxy.inject(|request| request.is_write().then_some(Fault::Refuse(503)));
    create("refused").fails().says("unable to handle");

    let writes = proxy.requests().into_iter().filter(|it| it.is_write());
    let statuses: Vec<_> = writes.map(|request| request.status()).collect();
    assert_eq!(statuses, [Some(201), Some(201), None, None]);
    assert!(project.exists("configmap/lost"));
    assert!(!project.exists("configmap/dropped"));
}

#[test]
fn a_new_connection_costs_three_round_trips() {
    let (project, round_trip) = (Project::with_cluster(), Duration::from_millis(300));
    let proxy = project.proxy();
    proxy.set_round_trip(round_trip);
    let started = Instant::now();
    project
        .program("kubectl", "get --raw /version")
        .run()
        .succeeds();
    // TCP, TLS, and the request.
    assert!(started.elapsed() >= round_trip * 3);
}
