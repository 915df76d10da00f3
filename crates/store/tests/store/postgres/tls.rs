use std::fs;

use foldback_store::robot::Store;
use foldback_store::{Postgres, StoreErrorKind};

use super::cluster::{Cluster, run};
use crate::sample::{put, running};

/// Makes `NAME.key` and `NAME.crt` in the cluster's folder.
fn certify(cluster: &Cluster, name: &str, options: &str) {
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
         -keyout {name}.key -out {name}.crt {options}"
    );
    run(cluster.command("openssl").args(arguments.split_whitespace()));
}

/// A cluster that takes TLS alone, with a certificate for the address 127.0.0.1 and for no name.
fn cluster(method: &str) -> Cluster {
    let cluster = Cluster::create();
    certify(&cluster, "issuer", "");
    certify(&cluster, "stranger", "");
    let issued = "-CA issuer.crt -CAkey issuer.key -addext basicConstraints=CA:FALSE";
    certify(&cluster, "server", &format!("{issued} -addext subjectAltName=IP:127.0.0.1"));
    certify(&cluster, "test", issued);
    cluster.configure(
        "ssl = on\nssl_cert_file = '../server.crt'\nssl_key_file = '../server.key'\n\
         ssl_ca_file = '../issuer.crt'",
    );
    let rule = format!("hostssl all all 127.0.0.1/32 {method}\n");
    fs::write(cluster.path("data/pg_hba.conf"), rule).unwrap();
    cluster.boot();
    cluster
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn each_ssl_mode_checks_what_it_does_in_psql() {
    let cluster = cluster("scram-sha-256");
    let by_address = format!("{}?", cluster.address());
    let by_other_name =
        format!("{}hostaddr=127.0.0.1&", by_address.replace("127.0.0.1", "db.test"));
    let root = |name: &str| format!("&sslrootcert={}.crt", cluster.path(name).display());
    let cases = [
        (&by_address, "disable", String::new(), Some("no encryption")),
        (&by_address, "prefer", String::new(), None),
        (&by_address, "require", String::new(), None),
        (&by_address, "require", root("stranger"), Some("UnknownIssuer")),
        (&by_other_name, "verify-ca", root("issuer"), None),
        (&by_other_name, "verify-ca", root("stranger"), Some("UnknownIssuer")),
        (&by_address, "verify-ca", String::new(), Some("name a file")),
        (&by_address, "verify-full", root("issuer"), None),
        (&by_other_name, "verify-full", root("issuer"), Some("not valid for name")),
        (&by_address, "verify-full", String::new(), Some("UnknownIssuer")),
        (&by_address, "verify-full", root("absent"), Some("absent.crt")),
    ];
    for (base, mode, root, refusal) in cases {
        match (Postgres::connect(&format!("{base}sslmode={mode}{root}")).await, refusal) {
            (Ok(store), None) => {
                let (id, mut conversation) = (mode.into(), running("over TLS"));
                put(&store, &id, &mut conversation).await;
                assert_eq!(store.load(&id).await.unwrap(), Some(conversation));
            }
            (Err(error), Some(words)) if error.to_string().contains(words) => {
                assert_eq!(error.kind(), StoreErrorKind::Config);
            }
            (outcome, _) => panic!("{mode}{root}: {outcome:?}"),
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn a_client_certificate_logs_in() {
    let cluster = cluster("cert");
    let error = Postgres::connect(&cluster.address()).await.unwrap_err();
    assert!(error.to_string().contains("client certificate"), "{error}");
    let (address, files) = (cluster.address(), cluster.path("test").display().to_string());
    Postgres::connect(&format!("{address}?sslcert={files}.crt&sslkey={files}.key")).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn an_address_with_no_host_name_still_gets_tls() {
    let cluster = cluster("scram-sha-256");
    let address = cluster.address().replace("127.0.0.1:", "/postgres?hostaddr=127.0.0.1&port=");
    Postgres::connect(address.strip_suffix("/postgres").unwrap()).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_unix_socket_ignores_the_ssl_mode() {
    let cluster = Cluster::create();
    let folder = cluster.path("data").display().to_string();
    cluster.configure(&format!("unix_socket_directories = '{folder}'"));
    cluster.boot();
    let address = cluster.address().replace("127.0.0.1", &folder.replace('/', "%2F"));
    Postgres::connect(&format!("{address}?sslmode=require")).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn a_server_that_shows_an_issuers_certificate_is_refused_with_the_cure() {
    let cluster = Cluster::create();
    certify(&cluster, "own", "-addext basicConstraints=CA:TRUE");
    cluster.configure("ssl = on\nssl_cert_file = '../own.crt'\nssl_key_file = '../own.key'");
    cluster.boot();
    let (address, root) = (cluster.address(), cluster.path("own.crt"));
    let address = format!("{address}?sslmode=verify-ca&sslrootcert={}", root.display());
    let error = Postgres::connect(&address).await.unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Config);
    assert!(error.to_string().contains("basicConstraints=CA:FALSE"), "{error}");
}
