//! A real API server that restarts, and a real aggregated API with nothing behind it.

use super::shop::{RUN, Shop};
use crate::support::{Cluster, Exec, eventually};

#[test]
fn an_edit_saved_while_the_api_server_restarts_is_deployed() {
    let cluster = Cluster::private(&[]);
    let shop = Shop::on(&cluster);
    shop.limit_to_namespace();
    let mut dev = shop.dev();

    let mut restart = cluster.kill_api_server();
    shop.set("2");
    dev.wait_for("trying again");
    let _server = restart.start();
    dev.wait_for("1 changed");
    assert_eq!(shop.field("configmap/settings", "/data/value"), "2");
    dev.stop();
    shop.expect_deleted("after a restart");
}

#[test]
fn an_api_that_is_down_stops_only_its_own_kinds() {
    let shop = Shop::on(&Cluster::private(&[]));
    shop.write(
        "api.yaml",
        "
        apiVersion: apiregistration.k8s.io/v1
        kind: APIService
        metadata: {name: v1.gauges.example.com}
        spec:
          group: gauges.example.com
          version: v1
          groupPriorityMinimum: 100
          versionPriority: 100
          insecureSkipTLSVerify: true
          service: {namespace: @ID@, name: missing}
        ",
    );
    shop.kubectl("create -f api.yaml").succeeds();
    eventually("the API to be down", || {
        shop.kubectl("get --raw /apis/gauges.example.com/v1")
            .output
            .contains("ServiceUnavailable")
    });
    // Deleting a namespace looks through every API for other projects' objects.
    shop.write(
        "k8s/namespace.yaml",
        "{apiVersion: v1, kind: Namespace, metadata: {name: own}}",
    );
    shop.devloop(RUN).succeeds();
    shop.expect_deployed("beside an API that is down");

    shop.write(
        "k8s/gauge.yaml",
        "{apiVersion: gauges.example.com/v1, kind: Gauge, metadata: {name: load}}",
    );
    shop.devloop(RUN).fails().says("gauge.yaml").says("503");

    shop.devloop("delete").succeeds();
    shop.expect_deleted("beside an API that is down");
    assert!(!shop.exists("namespace/own"));
}
