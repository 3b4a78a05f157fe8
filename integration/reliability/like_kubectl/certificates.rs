//! Certificates and keys as `openssl` makes them.

use serde_json::{Value, json};

use super::Expect::{Fails, OnlyKubectl, Works};
use super::{Table, trusting};
use crate::support::{Cluster, Exec, Project};

/// `NAME.crt` and `NAME.key` for each line. A server's certificate is for `NAME.test`.
const MAKE: &str = r#"
    set -e
    printf '[req]\ndistinguished_name=name\n[name]\n' >empty.cnf
    make() { # NAME KEY ISSUER HASH EXTENSIONS
        case $2 in
        ed25519) openssl genpkey -algorithm ed25519 ;;
        P-*) openssl genpkey -algorithm EC -pkeyopt "ec_paramgen_curve:$2" ;;
        *) openssl genpkey -algorithm RSA -pkeyopt "rsa_keygen_bits:$2" ;;
        esac >"$1.key"
        signer="-CA $3.crt -CAkey $3.key"
        [ "$3" != "$1" ] || signer="-signkey $1.key"
        printf '%b\nsubjectAltName=DNS:%s.test\n' "$5" "$1" >"$1.cnf"
        openssl req -new -config empty.cnf -key "$1.key" -subj "/CN=$1/O=system:masters" |
            openssl x509 -req -days 2 -set_serial 1 "-$4" $signer ${5:+-extfile $1.cnf} >"$1.crt"
    }
    ca=basicConstraints=critical,CA:TRUE server=extendedKeyUsage=serverAuth
    make ca P-256 ca sha256 $ca
    make ca384 P-384 ca384 sha512 $ca
    make ca521 P-521 ca521 sha512 $ca
    make twin P-521 twin sha512 $ca
    make middle 2048 ca521 sha256 $ca
    make weak 1024 weak sha256 $ca

    make leaf P-256 ca sha256 $server
    make sha512 P-256 ca sha512 $server
    make below384 P-256 ca384 sha512 $server
    make p521 P-521 ca521 sha512 $server
    make chained ed25519 middle sha384 $server
    cat middle.crt >>chained.crt
    make marked P-256 ca sha256 $ca
    make below1024 P-256 weak sha256 $server
    make client P-256 ca sha256 extendedKeyUsage=clientAuth
    # The name of the real authority, with another key.
    openssl req -new -x509 -config empty.cnf -key twin.key -subj /CN=ca521/O=system:masters >twin.crt

    # With no extensions, openssl before 3.2 writes version 1.
    make user P-256 ca sha256
    make user521 P-521 ca sha512
    make user25519 ed25519 ca sha256
    openssl ec -in user.key >sec1.key
    openssl ec -in user.key -no_public >half.key
    openssl ec -in user521.key >sec521.key
    openssl rsa -in middle.key -traditional >pkcs1.key
    sed 's/PRIVATE KEY/RSA PRIVATE KEY/' middle.key >mislabelled.key
    cat user.key user.crt >both.pem
    cat ca.crt ca521.crt >clients.crt
    "#;

#[test]
fn certificates_of_servers_and_clients() {
    let keys = Project::new();
    keys.write("make", MAKE);
    keys.program("sh", "make").run().succeeds();
    let path = |name: &str| keys.path(name).display().to_string();
    let invalid = Fails("invalid peer certificate");
    let servers = [
        ("leaf", "leaf", Works),
        ("ca", "ca", Works),
        ("marked", "marked", Works),
        ("sha512", "ca", Works),
        ("below384", "ca384", Works),
        ("p521", "ca521", Works),
        ("chained", "ca521", Works),
        ("chained", "middle", Works),
        ("p521", "twin", invalid),
        ("leaf", "sha512", invalid),
        ("client", "client", invalid),
        ("marked", "ca", OnlyKubectl("marked as an authority")),
        ("below1024", "weak", OnlyKubectl("fewer than 2048 bits")),
    ];
    // The server shows the certificate whose name the client asks for.
    let mut flags = Vec::from_iter(servers.iter().map(|(name, ..)| {
        let (certificate, key) = (path(&format!("{name}.crt")), path(&format!("{name}.key")));
        format!("--tls-sni-cert-key={certificate},{key}:{name}.test")
    }));
    flags.push(format!(
        "--tls-sni-cert-key={},{}:alias.test",
        path("leaf.crt"),
        path("leaf.key")
    ));
    flags.push(format!("--client-ca-file={}", path("clients.crt")));
    let mut table = Table::on(&Cluster::private(&Vec::from_iter(
        flags.iter().map(String::as_str),
    )));

    for (server, trusted, expect) in servers.into_iter().chain([("alias", "leaf", invalid)]) {
        let mut fields = trusting(keys.read(&format!("{trusted}.crt")));
        fields["tls-server-name"] = json!(format!("{server}.test"));
        table.cluster_row(&format!("{server}, trusting {trusted}"), &fields, expect);
    }
    let mut fields = json!({"certificate-authority-data": null, "tls-server-name": "ca.test"});
    table
        .project
        .write("kube/config", table.with(&fields, &Value::Null).to_string());
    let system = [("SSL_CERT_FILE", path("ca.crt"))];
    table.compare("a server that the system lists", &system, Works, || true);
    fields["tls-server-name"] = json!("p521.test");
    fields["insecure-skip-tls-verify"] = json!(true);
    table.cluster_row("P-521 with no check", &fields, Works);

    for (certificate, key) in [
        ("user.crt", "sec1.key"),
        ("user.crt", "half.key"),
        ("both.pem", "both.pem"),
        ("user521.crt", "user521.key"),
        ("user521.crt", "sec521.key"),
        ("user25519.crt", "user25519.key"),
        ("middle.crt", "pkcs1.key"),
        ("middle.crt", "mislabelled.key"),
    ] {
        let user = json!({"client-certificate": path(certificate), "client-key": path(key)});
        table.user_row(key, &user, Works);
    }
}
