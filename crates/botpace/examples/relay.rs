//! A proxy on hyper and tokio that limits nothing. It shows what HTTP alone costs botpace.

use anyhow::{Result, bail};
use hyper::client::conn::http1 as client;
use hyper::server::conn::http1 as server;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Some(api) = std::env::args().nth(1) else { bail!("usage: relay HOST:PORT") };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("relay listening on http://{}", listener.local_addr()?);
    loop {
        let (caller, _) = listener.accept().await?;
        tokio::spawn(relay(caller, TcpStream::connect(&api).await?));
    }
}

/// Each caller has a connection of its own, so there is not even a pool.
async fn relay(caller: TcpStream, api: TcpStream) -> Result<()> {
    caller.set_nodelay(true)?;
    api.set_nodelay(true)?;
    let (api, driver) = client::Builder::new().writev(false).handshake(TokioIo::new(api)).await?;
    tokio::spawn(driver);
    let api = parking_lot::Mutex::new(api);
    let service = service_fn(|request| api.lock().send_request(request));
    Ok(server::Builder::new().writev(false).serve_connection(TokioIo::new(caller), service).await?)
}
