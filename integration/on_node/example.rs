//! `examples/two-services`, from the first `dev` to Ctrl-C.

use crate::observe::world::{IDLE, Site, finish_pass, pods, spare_port, start_dev, with_real_node};
use crate::support::eventually;

#[test]
#[ignore = "needs the real node"]
fn the_whole_loop() {
    let project = with_real_node();
    project.copy_example("two-services");
    // Images of its own, which go when the test ends.
    for file in ["devloop.yaml", "k8s/web.yaml", "k8s/api.yaml"] {
        project.edit(file, "image: two-services-", "image: @ID@-");
    }
    for port in [8080, 8090] {
        project.edit(
            "devloop.yaml",
            &format!("localPort: {port}"),
            &format!("localPort: {}", spare_port()),
        );
    }
    let mut dev = start_dev(&project, "");
    let [web, api] = ["Service/web", "Service/api"].map(|target| Site::of(&mut dev, target));
    assert!(web.page("/").contains("Hello from web"));
    assert!(api.page("/").contains("Hello from api"));
    dev.wait_for_anywhere("[web] web is listening");
    dev.wait_for_anywhere("[api] api is listening");
    let web_pods = pods(&project, "web");

    project.edit("web/site/index.html", "Hello", "Synced");
    dev.wait_for("web/site/index.html in");
    assert!(web.page("/").contains("Synced from web"));
    dev.wait_for(IDLE);

    project.edit("api/Dockerfile", "Hello", "Rebuilt");
    finish_pass(&project, &mut dev);
    assert!(api.page("/").contains("Rebuilt from api"));
    dev.wait_for_anywhere("[api] api is listening, and says: Rebuilt from api");

    project.edit("api/start.sh", "mkdir", "mkdri");
    dev.wait_for(
        "k8s/api.yaml:10:1: Deployment/api: container api keeps crashing: it exited with code 127",
    );
    dev.wait_for("mkdri: not found");
    assert!(api.page("/").contains("Rebuilt from api"));

    project.edit("api/start.sh", "mkdri", "GREETING=Recovered; mkdir");
    finish_pass(&project, &mut dev);
    assert!(api.page("/").contains("Recovered"));
    assert!(web.page("/").contains("Synced from web"));
    assert_eq!(pods(&project, "web"), web_pods);

    dev.stop().succeeds();
    assert_eq!([web.get("/"), api.get("/")], [None, None]);
    eventually("the namespace to be empty", || {
        let left = project
            .kubectl("get all,configmaps,secrets -o name")
            .succeeds()
            .stdout;
        left.trim() == "configmap/kube-root-ca.crt"
    });
}
