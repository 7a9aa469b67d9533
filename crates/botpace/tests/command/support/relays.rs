//! What can stand between the gateway and a platform. Each relay leads to one fixed address,
//! whatever it is asked for, and notes what it was asked for.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

pub(crate) type Asked = Arc<Mutex<Vec<String>>>;

pub(crate) async fn listen<F>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> SocketAddr
where
    F: Future<Output = ()> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve(stream));
        }
    });
    address
}

/// While the flag is set it swallows all that it is given, and closes nothing. A connection that
/// has lost bytes stays dead.
pub(crate) async fn cuttable(target: SocketAddr) -> (SocketAddr, Arc<AtomicBool>) {
    async fn carry(
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
        is_cut: &AtomicBool,
    ) {
        let (mut buffer, mut is_dead) = ([0; 4096], false);
        while let Ok(read @ 1..) = from.read(&mut buffer).await {
            is_dead |= is_cut.load(Ordering::SeqCst);
            if !is_dead && to.write_all(&buffer[..read]).await.is_err() {
                return;
            }
        }
    }
    let is_cut = Arc::<AtomicBool>::default();
    let flag = is_cut.clone();
    let address = listen(move |mut near| {
        let is_cut = flag.clone();
        async move {
            if is_cut.load(Ordering::SeqCst) {
                return carry(near, tokio::io::sink(), &is_cut).await;
            }
            let mut far = TcpStream::connect(target).await.unwrap();
            let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
            tokio::select! {
                () = carry(from_near, to_far, &is_cut) => {}
                () = carry(from_far, to_near, &is_cut) => {}
            }
        }
    });
    (address.await, is_cut)
}

/// Terminates TLS for `name`. Also returns the certificate of its private authority, as PEM.
pub(crate) async fn tls(name: &str, target: SocketAddr) -> (SocketAddr, String) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "A private authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate =
        CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &authority).unwrap();

    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    let acceptor = TlsAcceptor::from(Arc::new(
        config.with_single_cert(vec![certificate.into()], key).unwrap(),
    ));
    let address = listen(move |stream| {
        let handshake = acceptor.accept(stream);
        async move {
            if let Ok(stream) = handshake.await {
                pipe(stream, b"", target).await;
            }
        }
    });
    (address.await, authority.pem())
}

/// Tunnels a CONNECT, and passes any other request on. It notes each connection's first head.
pub(crate) async fn http_proxy(target: SocketAddr) -> (SocketAddr, Asked) {
    noting(move |mut stream, asked| async move {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(stream.read_u8().await.unwrap().into());
        }
        asked.lock().push(head.clone());
        if head.starts_with("CONNECT") {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            head.clear();
        }
        pipe(stream, head.as_bytes(), target).await;
    })
    .await
}

/// Demands a password and a host's name, and notes them as `user:password@host:port`.
pub(crate) async fn socks5_proxy(target: SocketAddr) -> (SocketAddr, Asked) {
    async fn counted(stream: &mut TcpStream, after: &[u8]) -> String {
        for expected in after {
            assert_eq!(stream.read_u8().await.unwrap(), *expected);
        }
        let mut bytes = vec![0; stream.read_u8().await.unwrap().into()];
        stream.read_exact(&mut bytes).await.unwrap();
        String::from_utf8(bytes).unwrap()
    }
    noting(move |mut stream, asked| async move {
        let _methods = counted(&mut stream, &[5]).await;
        stream.write_all(&[5, 2]).await.unwrap();
        let (user, password) = (counted(&mut stream, &[1]).await, counted(&mut stream, &[]).await);
        stream.write_all(&[1, 0]).await.unwrap();
        let (host, port) =
            (counted(&mut stream, &[5, 1, 0, 3]).await, stream.read_u16().await.unwrap());
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await.unwrap();
        asked.lock().push(format!("{user}:{password}@{host}:{port}"));
        pipe(stream, b"", target).await;
    })
    .await
}

/// Serves the target under `/mirror/telegram`, and nothing else.
pub(crate) async fn mirror(target: SocketAddr) -> SocketAddr {
    let service =
        hyper::service::service_fn(move |mut request: http::Request<hyper::body::Incoming>| {
            let path =
                request.uri().to_string().strip_prefix("/mirror/telegram/").unwrap().to_owned();
            *request.uri_mut() = format!("http://{target}/{path}").parse().unwrap();
            let client =
                hyper_util::client::legacy::Client::builder(hyper_util::rt::TokioExecutor::new());
            client.build_http().request(request)
        });
    listen(move |stream| async move {
        let stream = hyper_util::rt::TokioIo::new(stream);
        _ = hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await;
    })
    .await
}

async fn noting<F>(serve: impl Fn(TcpStream, Asked) -> F + Send + 'static) -> (SocketAddr, Asked)
where
    F: Future<Output = ()> + Send + 'static,
{
    let asked = Asked::default();
    let log = asked.clone();
    (listen(move |stream| serve(stream, log.clone())).await, asked)
}

async fn pipe(mut client: impl AsyncRead + AsyncWrite + Unpin, read: &[u8], target: SocketAddr) {
    let mut server = TcpStream::connect(target).await.unwrap();
    server.write_all(read).await.unwrap();
    _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
}
