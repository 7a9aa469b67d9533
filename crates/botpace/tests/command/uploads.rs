use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::support::{Daemon, Mock, TOKEN, accept, flood, raw, send_text, upload, upload_around};

const MB: usize = 1 << 20;

fn file(size: usize) -> Bytes {
    let mut bytes = vec![0; size];
    blake3::Hasher::new().finalize_xof().fill(&mut bytes);
    bytes.into()
}

#[tokio::test]
async fn two_hundred_large_uploads_are_paced_and_repeated_byte_for_byte_in_flat_memory() {
    let refused = Mutex::new(HashSet::new());
    let mock = Mock::start(move |seen| {
        let refuse = seen.number % 10 == 0 && refused.lock().insert(seen.hash);
        std::future::ready(if refuse { flood(1) } else { accept() })
    });
    let mock = mock.await;
    let gateway = Daemon::gateway(&mock.url, "").await;

    // Each file is the same bytes from another offset, so no two are alike.
    let (content, url) = (file(5 * MB + 200), format!("{}/bot{TOKEN}/sendDocument", gateway.url));
    let uploads: Vec<_> =
        (0..200).map(|n| (n as i64 % 25 + 1, content.slice(n..n + 5 * MB))).collect();
    let calls = uploads.iter().map(|(chat, file)| upload(&url, "document", *chat, file.clone()));
    assert!(futures_util::future::join_all(calls).await.iter().all(|heard| heard.status == 200));
    let peak = gateway.peak_memory() / MB;
    assert!(peak < 200, "{peak} MB of the gigabyte was in memory");

    let mut by_chat = BTreeMap::<_, Vec<_>>::new();
    let seen = mock.seen();
    for (chat, file) in &uploads {
        let [before, after] = upload_around("document", *chat);
        let hash = blake3::Hasher::new()
            .update(before.as_bytes())
            .update(file)
            .update(after.as_bytes())
            .finalize();
        let times: Vec<_> =
            seen.iter().filter(|seen| seen.hash == hash).map(|seen| seen.at).collect();
        assert!(matches!(times.len(), 1 | 2));
        by_chat.entry(chat).or_default().extend(times);
    }
    assert!(seen.len() > 210);
    assert_eq!(by_chat.values().map(Vec::len).sum::<usize>(), seen.len(), "a body was changed");
    for times in by_chat.values_mut() {
        times.sort();
        assert!(times.windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_secs(1)));
    }
}

#[tokio::test]
async fn a_file_over_the_public_limit_is_refused_before_it_spends_anything() {
    let mock = Mock::accepting().await;
    let config = "[platforms.telegram]\nfile_limits = true\noverrides.limits.chat.window = '1h'";
    let gateway = Daemon::gateway(&mock.url, config).await;
    let content = file(50 * MB + 1);
    for (chat, method, largest) in [(1, "sendPhoto", 10 * MB), (2, "sendVideo", 50 * MB)] {
        let url = format!("{}/bot{TOKEN}/{method}", gateway.url);
        let refused = upload(&url, "file", chat, content.slice(..=largest)).await;
        assert_eq!((refused.status, &refused.json()["error_code"]), (413, &413.into()));
        assert!(refused.description().starts_with("Request Entity Too Large: a file has"));
        assert_eq!(upload(&url, "file", chat, content.slice(..largest)).await.verdict(), "200");
    }
    assert_eq!(mock.seen().len(), 2);
}

#[tokio::test]
async fn a_self_hosted_server_gets_larger_files() {
    let gateway = Daemon::gateway(&Mock::accepting().await.url, "").await;
    let url = format!("{}/bot{TOKEN}/sendVideo", gateway.url);
    assert_eq!(upload(&url, "video", 1, file(60 * MB)).await.status, 200);
}

#[tokio::test]
async fn the_caps_on_bodies_refuse_clearly_and_are_counted() {
    let mock = Mock::accepting().await;
    let gateway = Daemon::gateway(&mock.url, "[caps]\nbody = '1 MiB'\nspool = '70 KiB'").await;
    let head = |length: usize| {
        format!(
            "POST /bot{TOKEN}/sendVideo HTTP/1.1\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
        )
    };

    let too_large = raw(&gateway.url, head(3 << 30)).await;
    assert!(
        too_large.starts_with("HTTP/1.1 413") && too_large.contains("caps.body"),
        "{too_large}"
    );
    let no_room = raw(&gateway.url, head(70 * 1024 + 1) + &"x".repeat(70 * 1024 + 1)).await;
    assert!(no_room.starts_with("HTTP/1.1 429") && no_room.contains("held-by: spool"), "{no_room}");
    let fits = raw(&gateway.url, head(70 * 1024) + &"x".repeat(70 * 1024)).await;
    assert!(fits.starts_with("HTTP/1.1 200"), "{fits}");

    let reached = &gateway.status().await["caps_reached"];
    assert_eq!((&reached["body"], &reached["spool"]), (&1.into(), &1.into()));
    assert_eq!(send_text(&gateway.url, 1).await.status, 200);
}
