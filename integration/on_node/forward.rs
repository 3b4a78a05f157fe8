//! Forwarded ports.

use std::net::TcpListener;

use crate::observe::world::{Site, finish_pass, start_dev, with_real_node, write_services};

#[test]
#[ignore = "needs the real node"]
fn a_port_stays_on_loopback_follows_the_new_pod_and_carries_much_at_once() {
    let project = with_real_node();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let entry = format!(
        "portForward: [{{resourceType: deployment, resourceName: web, port: http, localPort: {port}}}]"
    );
    write_services(&project, &["web"], "", &entry);
    let large: String = (0..300_000).map(|number| format!("{number}\n")).collect();
    project.write_bytes("web/site/large.txt", &large);

    let mut dev = start_dev(&project, "");
    dev.wait_for_anywhere(&format!("Local port {port} is not free"));
    let site = Site::of(&mut dev, "Deployment/web");
    assert!(site.address.starts_with("127.0.0.1:"), "{}", site.address);
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| assert!(site.page("/large.txt") == large));
        }
    });

    project.write("web/site/index.html", "web 2");
    finish_pass(&project, &mut dev);
    assert_eq!(site.page("/"), "web 2");
    project.kubectl("delete pods -l app=web").succeeds();
    site.wait_for("web 2");

    assert_eq!(dev.stop().output.matches("Forwarding").count(), 1);
    assert_eq!(site.get("/"), None);
}

#[test]
#[ignore = "needs the real node"]
fn modes_add_ports_and_a_wrong_entry_is_explained() {
    let project = with_real_node();
    let entries = "portForward: [
        {resourceType: service, resourceName: web, port: 81, localPort: 18081},
        {resourceType: deployment, resourceName: web, port: 9999}]";
    write_services(&project, &["web"], "", entries);
    let mut run = project.start("run --port-forward=user,services,pods");
    let [service, pod, closed] = [
        "Service/web:80",
        "Deployment/web:8080",
        "Deployment/web:9999",
    ]
    .map(|it| Site::of(&mut run, it));
    service.wait_for("web 1");
    assert_eq!(pod.page("/"), "web 1");
    run.wait_for_anywhere("cannot forward to Service/web:81: the Service has no such TCP port");
    assert_eq!(closed.get("/"), None);
    let complaint = run.wait_for_anywhere("cannot forward to Deployment/web:9999");
    assert!(complaint.contains("refused"), "{complaint}");
    run.stop();
}
