//! A real API server accepts the result. Its pods do not run here; `on_node::init` runs some.

use super::*;

#[test]
fn everything_is_accepted_in_order_and_claims_outlive_the_project() {
    let project = Project::with_cluster();
    project.write("site.conf", "listen 80;").write(
        "compose.yaml",
        "
        name: '@ID@'
        services:
          proxy:
            image: nginx
            ports: ['8080:80', '8080:80/udp']
            volumes: ['./site.conf:/etc/nginx/conf.d/site.conf']
          2nd_App:
            image: busybox
            depends_on: {migrate: {condition: service_completed_successfully}}
            hostname: app
            user: '1000:root'
            group_add: [44]
            read_only: true
            cap_drop: [all]
            extra_hosts: ['Legacy.example:10.0.0.1']
            stop_grace_period: 1m30s
            deploy: {replicas: 2, resources: {limits: {cpus: '0.5', memory: 1.5G}}}
          migrate:
            image: busybox
            depends_on: {db: {condition: service_healthy}}
          db:
            image: postgres
            environment: {POSTGRES_PASSWORD: example}
            healthcheck: {test: pg_isready}
            volumes: ['data:/var/lib/postgresql/data']
        ",
    );
    project.devloop(INIT).succeeds();
    let order = [
        "Deployment/db",
        "Job/migrate",
        "Deployment/app-2nd-app",
        "Deployment/proxy",
    ];
    project
        .devloop("run --status-check=false")
        .succeeds()
        .says_in_order(&order[..3])
        .says(order[3]);
    assert_eq!(modules(&project).len(), 3);
    assert_eq!(project.field("service/db", "/spec/clusterIP"), "None");
    assert_eq!(project.field("deployment/app-2nd-app", "/spec/replicas"), 2);
    let pod = project.field("deployment/app-2nd-app", "/spec/template/spec");
    let resources = "{limits: {cpu: 500m, memory: 1536Mi}, requests: {cpu: '0', memory: '0'}}";
    assert_eq!(pod["containers"][0]["resources"], yaml(resources));
    let security = "{runAsUser: 1000, runAsGroup: 0, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}";
    assert_eq!(pod["containers"][0]["securityContext"], yaml(security));
    assert_eq!(
        pod["hostAliases"],
        yaml("[{ip: 10.0.0.1, hostnames: [legacy.example]}]")
    );
    assert_eq!(pod["terminationGracePeriodSeconds"], 90);

    project.devloop("delete").succeeds();
    assert!(!project.exists("deployment/db"));
    let claims = project.list("pvc");
    assert_eq!(claims.len(), 1);
    assert_eq!(claims[0]["metadata"]["deletionTimestamp"], Value::Null);
}
