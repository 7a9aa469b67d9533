use std::time::Duration;

use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::{Siege, soon};
use crate::support::{TOKEN, get, until};

async fn open(siege: &Siege, start: &str) -> TcpStream {
    let address = siege.daemon.url.trim_start_matches("http://");
    let mut stream = TcpStream::connect(address).await.unwrap();
    // One that is turned away may be closed already.
    _ = stream.write_all(start.as_bytes()).await;
    stream
}

/// It never reads and never hangs up.
async fn hold(mut stream: TcpStream, trickles: bool) {
    while !trickles || stream.write_all(b"x").await.is_ok() {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

async fn status_for_others(siege: &Siege) -> u16 {
    get(&format!("{}/bot{TOKEN}/getMe", siege.daemon.url)).await.status
}

/// One call that is served does not show room for the next, since it may have taken the last place.
async fn until_others_are_served(siege: &Siege) {
    until(async || siege.send_to_new_chat().await.status == 200).await;
}

#[tokio::test]
async fn idle_slow_and_deaf_clients_give_way_when_room_is_short() {
    let call =
        format!("POST /bot{TOKEN}/sendMessage HTTP/1.1\r\nContent-Type: application/json\r\n");
    let starts = [
        String::new(),
        format!("GET /bot{TOKEN}/getMe HTTP/1.1\r\n\r\n"),
        format!("{call}Slow-Header: "),
        format!("{call}Content-Length: 9999\r\n\r\n"),
        format!("GET /file/bot{TOKEN}/large HTTP/1.1\r\n\r\n"),
    ];
    let besiege = async |siege: Siege| {
        for start in &starts {
            let mut holders = JoinSet::new();
            until(async || {
                for _ in 0..4 {
                    holders.spawn(hold(open(&siege, start).await, start.starts_with("POST")));
                }
                status_for_others(&siege).await == 429
            })
            .await;
            until_others_are_served(&siege).await;
        }
        siege.assert_intact().await;
    };
    join_all(Siege::both("caps.connections = 4\ntimeouts.body = '1h'").await.map(besiege)).await;
}

#[tokio::test]
async fn a_call_that_waits_its_turn_keeps_its_connection_when_room_is_short() {
    let siege = Siege::gateway("caps.connections = 8").await;
    let mut idle = open(&siege, "").await;
    let heard = join_all((0..6).map(|_| siege.send("", 2, "in turn")));
    let crowding = async {
        // They stand in for the calls that have ended.
        let mut streams = Vec::new();
        loop {
            tokio::time::sleep(Duration::from_millis(500)).await;
            streams.push(open(&siege, "").await);
        }
    };
    tokio::select! {
        heard = heard => assert!(heard.iter().all(|it| it.status == 200)),
        () = crowding => {}
    }
    assert_eq!(soon(idle.read(&mut [0])).await.unwrap(), 0);
    until_others_are_served(&siege).await;
    siege.assert_intact().await;
}

#[tokio::test]
async fn more_connections_than_there_are_file_descriptors() {
    for command in ["serve", "guard"] {
        let siege = Siege::start(command, "", "ulimit -n 200").await;
        let mut streams = join_all((0..400).map(|_| open(&siege, ""))).await;
        // The last was turned away, and the first gave way.
        for place in [399, 0] {
            assert_eq!(soon(streams[place].read(&mut [0])).await.unwrap_or(0), 0);
        }
        until_others_are_served(&siege).await;
        siege.assert_intact().await;
        let log = siege.daemon.log();
        assert!(log.contains("200 open files allow 36 connections, not 10000"), "{log}");
        assert!(!log.contains("cannot accept"), "{log}");
    }
}
