//! PostgreSQL as it is really run: pooled, with its own certificates, late, and sometimes silent.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;
use tokio::net::TcpStream;
use tokio::process::Command;

use super::postgres::{SECRET, gateway, queue, recount, refusal};
use crate::support::{Daemon, Postgres, Redis, Sandbox, get, relays, send_text, until};

/// The host and port in a server's URL.
fn host(server: &Postgres) -> String {
    server.url().split(['@', '/']).nth(3).unwrap().to_owned()
}

async fn assert_works(sandbox: &Sandbox, gateway: &mut Daemon) {
    // A fresh gateway knows nothing of the last one's calls to this chat, and may draw a 429 first.
    let taken = async || sandbox.arrivals().await.iter().filter(|it| it["status"] == 200).count();
    let before = taken().await;
    assert_eq!(gateway.until_done(gateway.submit(1, json!({})).await).await["sent"], 1);
    assert_eq!(taken().await, before + 1);
    gateway.stop().await;
}

/// Turns TLS on, and gives a file that holds `trusted`.
fn use_tls(server: &mut Postgres, certificate: &str, key: &KeyPair, trusted: &str) -> String {
    let data = server.dir.path().join("data");
    let key = key.serialize_pem();
    for (name, pem) in [("server.crt", certificate), ("server.key", &key), ("root.crt", trusted)] {
        fs::write(data.join(name), pem).unwrap();
        fs::set_permissions(data.join(name), PermissionsExt::from_mode(0o600)).unwrap();
        chown(data.join(name), Some(data.metadata().unwrap().uid()), None).unwrap();
    }
    server.sql("ALTER SYSTEM SET ssl = on");
    server.stop();
    server.start_again();
    data.join("root.crt").display().to_string()
}

/// As `openssl req -x509` makes one: an authority, with a common name and no other.
fn self_signed(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

#[tokio::test]
async fn it_works_behind_pgbouncer_in_transaction_mode_and_leaves_nothing_set() {
    let (server, sandbox, port) =
        (Postgres::start(), Sandbox::strict("").await, Redis::free_port());
    let (dir, direct) = (server.dir.path(), host(&server));
    let config = format!(
        "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
         listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n\
         pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n",
        direct.split_once(':').unwrap().1
    );
    fs::write(dir.join("pgbouncer.ini"), config).unwrap();
    fs::write(dir.join("users"), r#""botpace" "pg-s3cret""#).unwrap();
    let mut pgbouncer = std::process::Command::new("/usr/sbin/pgbouncer");
    // It does not run as root.
    pgbouncer.arg("pgbouncer.ini").current_dir(dir).uid(dir.metadata().unwrap().uid());
    let _pgbouncer =
        Command::from(pgbouncer).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    until(async || TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;

    let url = server.url().replace(&direct, &format!("127.0.0.1:{port}"));
    assert!(refusal(&url.replace("pg-s3cret", "wrong"), SECRET).await.contains("authentication"));
    let gateway = gateway(&sandbox, &url, &[]).await;
    let job = gateway.submit(60, json!({})).await;
    let calls = join_all((101..=140).map(|chat| queue(&gateway, chat))).await[0];
    assert_eq!(recount(&sandbox, &gateway, &[job, calls], 100).await, 0);
    // PgBouncer itself sets each client's application name.
    let left = "SELECT (SELECT count(*) FROM pg_settings
                        WHERE source = 'session' AND name != 'application_name')
                     + (SELECT count(*) FROM pg_prepared_statements)";
    assert_eq!([(); 6].map(|()| server.sql_at(&url, left)), ["0"; 6]);
}

#[tokio::test]
async fn a_silent_server_stops_the_outbox_and_no_live_call() {
    let (server, sandbox) = (Postgres::start(), Sandbox::strict("").await);
    let (relay, is_silent) = relays::cuttable(host(&server).parse().unwrap()).await;
    let url = server.url().replace(&host(&server), &relay.to_string());
    let gateway = gateway(&sandbox, &url, &[]).await;
    let job = gateway.submit(200, json!({})).await;
    sandbox.until_more_arrive(30).await;

    is_silent.store(true, Ordering::SeqCst);
    let (ready, mut live) = (format!("{}/readyz", gateway.admin), 1_000);
    let queued = tokio::spawn(send_text(&format!("{}/queue", gateway.url), 999));
    // The lease runs out meanwhile.
    until(async || {
        live += 1;
        assert_eq!(send_text(&format!("{}/wait-2s", gateway.url), live).await.status, 200);
        queued.is_finished() && get(&ready).await.status == 503
    })
    .await;
    assert_eq!(queued.await.unwrap().status, 503);
    is_silent.store(false, Ordering::SeqCst);
    until(async || get(&format!("{}/v1/jobs/{job}", gateway.admin)).await.json()["pending"] == 0)
        .await;
    assert!(recount(&sandbox, &gateway, &[job], 200).await <= 46);
}

#[tokio::test]
async fn a_gateway_serves_live_calls_while_it_waits_for_the_server() {
    let (mut server, sandbox) = (Postgres::start(), Sandbox::tolerant().await);
    server.stop();
    let mut gateway = gateway(&sandbox, &server.url(), &[]).await;
    let ready = format!("{}/readyz", gateway.admin);
    assert_eq!(send_text(&gateway.url, 7).await.status, 200);
    assert_eq!(send_text(&format!("{}/queue", gateway.url), 8).await.status, 503);
    assert!(get(&ready).await.status == 503 && gateway.log().contains("waiting for"));
    let metrics = get(&format!("{}/metrics", gateway.admin)).await.body;
    let metrics = String::from_utf8_lossy(&metrics);
    assert!(metrics.contains("botpace_store_up{store=\"outbox\"} 0"));
    assert!(metrics.contains("botpace_queued_calls_total{state=\"expired\"} 0"));

    server.start_again();
    until(async || get(&ready).await.status == 200).await;
    assert_works(&sandbox, &mut gateway).await;
}

#[tokio::test]
async fn watching_a_job_outlasts_a_restart_of_the_server() {
    let (mut server, sandbox) = (Postgres::start(), Sandbox::tolerant().await);
    let gateway = gateway(&sandbox, &server.url(), &[]).await;
    let command = format!("jobs watch {}", gateway.submit(150, json!({})).await);
    let (said, ()) = tokio::join!(gateway.cli(&command), async {
        sandbox.until_more_arrive(60).await;
        server.stop();
        tokio::time::sleep(Duration::from_secs(2)).await;
        server.start_again();
    });
    assert!(said.unwrap().contains("is done"));
}

#[tokio::test]
async fn a_database_that_cannot_hold_every_message_is_refused() {
    let server = Postgres::start();
    server.sql("CREATE DATABASE legacy ENCODING 'WIN1251' TEMPLATE template0");
    let url = server.url().replace("/postgres?", "/legacy?");
    assert!(refusal(&url, SECRET).await.contains("encoding is WIN1251"));
    assert_eq!(
        server.sql_at(&url, "SELECT count(*) FROM pg_namespace WHERE nspname = 'botpace'"),
        "0"
    );
}

#[tokio::test]
async fn what_the_url_leaves_out_comes_from_the_variables_that_psql_reads() {
    let (server, sandbox) = (Postgres::start(), Sandbox::tolerant().await);
    let address = host(&server);
    let (ip, port) = address.split_once(':').unwrap();
    for url in [
        format!("postgresql://botpace@{address}/postgres?gssencmode=disable&client_encoding=utf8"),
        format!("host={ip} user=botpace dbname=postgres sslmode=allow"),
        "postgres:///postgres".to_owned(),
        format!("postgres://{ip}/postgres"),
        format!("postgres://botpace@{ip}?dbname=postgres&port={port}"),
    ] {
        let variables =
            [("PGPASSWORD", "pg-s3cret"), ("PGHOST", ip), ("PGPORT", port), ("PGUSER", "botpace")];
        let gateway = Daemon::gateway_with(&sandbox.url, "", |command, _| {
            command.args(["--postgres", &url]).env("BOTPACE_SECRET_KEY", SECRET).envs(variables);
        });
        assert_works(&sandbox, &mut gateway.await).await;
    }
}

#[tokio::test]
async fn a_self_signed_certificate_is_trusted_once_the_url_names_it() {
    let (mut server, sandbox, own) =
        (Postgres::start(), Sandbox::tolerant().await, self_signed("db"));
    let file = use_tls(&mut server, &own.pem(), own.key(), &own.pem());
    let url = server.url().replace("disable", "require");
    assert!(refusal(&url, SECRET).await.contains("add `sslrootcert=FILE`"));
    assert!(
        refusal(&format!("{url}&sslrootcert=/none"), SECRET).await.contains("sslrootcert /none")
    );
    let other = server.dir.path().join("other.crt");
    fs::write(&other, self_signed("db").pem()).unwrap();
    let refused = refusal(&format!("{url}&sslrootcert={}", other.display()), SECRET).await;
    assert!(refused.contains("invalid peer certificate"), "{refused}");

    let mut gateway = gateway(&sandbox, &format!("{url}&sslrootcert={file}"), &[]).await;
    assert_ne!(server.sql("SELECT count(*) FROM pg_stat_ssl WHERE ssl"), "0");
    assert_works(&sandbox, &mut gateway).await;
}

#[tokio::test]
async fn a_certificates_authority_and_name_are_verified() {
    let (mut server, sandbox) = (Postgres::start(), Sandbox::tolerant().await);
    let (authority, key) = (self_signed("A private authority"), KeyPair::generate().unwrap());
    let params = CertificateParams::new(["localhost".to_owned()]).unwrap();
    let certificate = params.signed_by(&key, &authority).unwrap();
    let file = use_tls(&mut server, &certificate.pem(), &key, &authority.pem());
    let by_address = server.url().replace("disable", "verify-full");
    let by_name = by_address.replace("127.0.0.1", "localhost");
    assert!(refusal(&by_name, SECRET).await.contains("UnknownIssuer"));
    let with_root = format!("{by_address}&sslrootcert={file}");
    assert!(refusal(&with_root, SECRET).await.contains("use `sslmode=verify-ca`"));

    for (url, flags) in [
        (with_root.replace("verify-full", "verify-ca"), &[][..]),
        (format!("{by_name}&sslrootcert={file}"), &[]),
        (by_name, &["--ca-file", &file]),
    ] {
        assert_works(&sandbox, &mut gateway(&sandbox, &url, flags).await).await;
    }
}
