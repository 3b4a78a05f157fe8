//! What each kind of mount becomes.

use serde_json::json;

use super::*;

#[test]
fn data_goes_to_claims_and_configuration_to_config_maps() {
    let project = with_compose(
        "
        services:
          db:
            image: postgres
            shm_size: 128mb
            tmpfs: /run:size=1m
            volumes:
              - db_data:/var/lib/postgresql/data
              - /srv/backups:/backups
              - ./db/init:/docker-entrypoint-initdb.d
              - {type: bind, source: ./db/my db.conf, target: /etc/db.conf, read_only: true}
              - ./db/tls:/tls:ro
              - ./none.conf:/etc/none.conf
              - /var/run/docker.sock:/media
              - 'C:\\media:/windows:ro'
        volumes:
          db_data:
        ",
    );
    project
        .write("db/init/1.sh", "#!/bin/sh\n")
        .write("db/init/more/2.sql", "select 2;");
    project
        .write("db/my db.conf", "on")
        .write("db/tls/server.key", "key");
    let (run, rendered) = convert(&project);
    run.says("none.conf does not exist")
        .says("the mount at /media is not carried over")
        .says("the mount at /windows is not carried over");
    let claims = ["my-project-db-backups", "my-project-db-data"];
    assert_eq!(rendered.names("PersistentVolumeClaim"), claims);
    let volume = |path| rendered.volume("db", path).map(|(volume, _)| volume);
    let data = volume("/var/lib/postgresql/data").unwrap();
    assert_eq!(data["persistentVolumeClaim"]["claimName"], claims[1]);
    assert_eq!(
        rendered.get("Deployment", "db")["spec"]["strategy"]["type"],
        "Recreate"
    );
    let scripts = pairs(&[("1.sh", "#!/bin/sh\n"), ("more/2.sql", "select 2;")]);
    assert_eq!(
        rendered.files("db", "/docker-entrypoint-initdb.d"),
        ("ConfigMap", scripts)
    );
    assert_eq!(
        volume("/docker-entrypoint-initdb.d").unwrap()["configMap"]["defaultMode"],
        0o755
    );
    assert_eq!(
        rendered.files("db", "/etc/db.conf"),
        ("ConfigMap", pairs(&[("", "on")]))
    );
    assert_eq!(rendered.files("db", "/tls").0, "Secret");
    assert_eq!(
        volume("/dev/shm").unwrap()["emptyDir"],
        json!({"medium": "Memory", "sizeLimit": "128Mi"})
    );
    assert_eq!(volume("/run").unwrap()["emptyDir"]["sizeLimit"], "1Mi");
    assert_eq!([volume("/media"), volume("/etc/none.conf")], [None, None]);
}

#[test]
fn source_is_put_into_the_image_and_synced() {
    let project = with_compose(
        "
        services:
          copied:
            build: copied
            volumes: ['./copied/src:/app/src', './copied/package.json:/app/package.json', 'modules:/app/node_modules']
          bare:
            build: bare
            volumes: ['./bare:/srv/site']
          pulled:
            image: node:22
            volumes: ['.:/app', /app/node_modules]
        ",
    );
    project.write(
        "copied/Dockerfile",
        "FROM node\nWORKDIR /app\nCOPY package*.json ./\nCOPY src src\n",
    );
    project
        .write("copied/src/main.js", "")
        .write("copied/package.json", "{}");
    project.write(
        "bare/Dockerfile",
        "FROM python\nWORKDIR /srv/site\nUSER app\n",
    );
    let (_, rendered) = convert(&project);
    let artifacts = yaml(
        "
        - image: my-project-copied
          context: copied
          sync: {manual: [{src: 'src/**', dest: /app/src, strip: src/}, {src: package.json, dest: /app/}]}
        - {image: my-project-bare, context: bare}
        - image: my-project-bare-dev
          context: bare
          sync: {manual: [{src: '**', dest: /srv/site}]}
          docker: {dockerfile: ../k8s/bare/Dockerfile}
          requires: [{image: my-project-bare, alias: BASE_IMAGE}]
        - image: my-project-pulled
          context: .
          sync: {manual: [{src: '**', dest: /app}]}
          docker: {dockerfile: k8s/pulled/Dockerfile}
        ",
    );
    assert_eq!(modules(&project)[0]["build"]["artifacts"], artifacts);
    assert_eq!(rendered.container("bare")["image"], "my-project-bare-dev");
    assert_eq!(rendered.pod("copied")["volumes"], Value::Null);
    assert!(
        project
            .read("k8s/bare/Dockerfile")
            .ends_with("FROM $BASE_IMAGE\nCOPY --chown=app . /srv/site\n")
    );
    assert!(
        project
            .read("k8s/pulled/Dockerfile")
            .ends_with("FROM node:22\nCOPY . /app\n")
    );
    let ignored = project.read("k8s/pulled/Dockerfile.dockerignore");
    assert!(
        ignored.contains("**/.env\n") && ignored.ends_with("\nk8s\nnode_modules\n"),
        "{ignored}"
    );
}

#[test]
fn watched_paths_are_synced_unless_they_call_for_a_rebuild() {
    let project = with_compose(
        "
        services:
          web:
            build: web
            develop:
              watch:
                - {action: sync+exec, path: web, target: /code, exec: {command: touch reload}}
                - {action: rebuild, path: web/requirements.txt}
        ",
    );
    project.write("web/Dockerfile", "FROM python\nCOPY . /code\n");
    for file in ["requirements.txt", "app.py", "other.py", "static/site.css"] {
        project.write(&format!("web/{file}"), "");
    }
    convert(&project);
    let sync = &modules(&project)[0]["build"]["artifacts"][0]["sync"];
    let rules =
        "[{src: '*.py', dest: /code}, {src: 'static/**', dest: /code/static, strip: static/}]";
    assert_eq!(sync["manual"], yaml(rules));
    assert_eq!(
        sync["run"],
        yaml("[{command: [touch, reload], when: ['*.py', 'static/**']}]")
    );
}
