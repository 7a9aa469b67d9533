use std::time::Duration;

use botpace_core::Call;
use botpace_profile::{Document, Fields, Keep, Profile};
use http::Request;

fn profile(changes: &str) -> Profile {
    let documents = [botpace_platforms::DEFAULT.document(), Document::new("changes", changes)];
    Profile::load(&documents.map(|document| document.layer().unwrap())).unwrap()
}

fn call(profile: &Profile, url: &str, json: &str) -> Option<Call> {
    let request = Request::post(url).header("content-type", "application/json").body(()).unwrap();
    let (head, ()) = request.into_parts();
    let fields =
        Fields::read(&head.headers, json.as_bytes(), profile.body_fields(), Keep::Named, 1 << 20);
    Some(profile.classify(&head, &fields.unwrap())?.to_call(Duration::ZERO))
}

/// Such as `chat group overall*3`, or `never queued`.
fn price(profile: &Profile, method: &str, json: &str) -> String {
    let call = call(profile, &format!("/bot1:a/{method}"), json).unwrap();
    let charges = call.charges.iter().map(|charge| {
        match (profile.limit_name(charge.counter.limit).unwrap(), charge.cost) {
            (name, 1) => name.to_owned(),
            (name, cost) => format!("{name}*{cost}"),
        }
    });
    if call.queued { charges.collect::<Vec<_>>().join(" ") } else { "never queued".to_owned() }
}

const SENDS: &str = "sendMessage sendRichMessage sendPhoto sendLivePhoto sendAudio sendDocument \
    sendVideo sendAnimation sendVoice sendVideoNote sendPaidMedia sendSticker sendLocation sendVenue \
    sendContact sendPoll sendChecklist sendDice sendInvoice sendGame forwardMessage copyMessage \
    sendMediaGroup forwardMessages copyMessages sendWidget sendSharedWidget createForumTopic \
    editMessageText editMessageCaption editMessageMedia editMessageReplyMarkup \
    editMessageLiveLocation editMessageChecklist stopMessageLiveLocation stopPoll setGameScore \
    editEphemeralMessageText editMessageWidgetData somethingNew";
const LIGHT: &str = "deleteMessage deleteMessages deleteEphemeralMessage setMessageReaction \
    deleteMessageReaction deleteAllMessageReactions pinChatMessage setChatTitle setChatPhoto \
    deleteChatPhoto sendGift editForumTopic closeForumTopic reopenForumTopic editGeneralForumTopic \
    closeGeneralForumTopic reopenGeneralForumTopic";
const FREE: &str = "banChatMember kickChatMember unbanChatMember restrictChatMember \
    promoteChatMember banChatSenderChat unbanChatSenderChat setChatAdministratorCustomTitle \
    setChatMemberTag setChatPermissions setChatDescription setChatStickerSet setChatMenuButton \
    deleteChatStickerSet leaveChat exportChatInviteLink createChatInviteLink editChatInviteLink \
    revokeChatInviteLink createChatSubscriptionInviteLink editChatSubscriptionInviteLink \
    approveChatJoinRequest declineChatJoinRequest deleteForumTopic hideGeneralForumTopic \
    unhideGeneralForumTopic unpinChatMessage unpinAllChatMessages unpinAllForumTopicMessages \
    unpinAllGeneralForumTopicMessages approveSuggestedPost declineSuggestedPost readBusinessMessage \
    verifyChat removeChatVerification";
const URGENT: &str = "answerCallbackQuery answerInlineQuery answerPreCheckoutQuery \
    answerShippingQuery answerWebAppQuery answerGuestQuery answerChatJoinRequestQuery \
    sendChatJoinRequestWebApp answerWidgetQuery answerCustomQuery getUpdates getMe getChat \
    getChatMember getChatMembersCount getFile";
const CHATLESS: &str = "setWebhook deleteWebhook logOut close setMyCommands deleteMyCommands \
    postStory editStory refundStarPayment createInvoiceLink uploadStickerFile createNewStickerSet \
    sendCustomRequest somethingNew";

#[test]
fn every_group_of_methods_has_its_price() {
    let (usual, group) = (profile(""), r#"{"chat_id": -7}"#);
    for (methods, json, expected) in [
        (SENDS, group, "chat group overall"),
        (SENDS, r#"{"chat_id": "@news"}"#, "chat group overall"),
        (SENDS, r#"{"chat_id": 7}"#, "chat overall"),
        (LIGHT, group, "overall"),
        (FREE, group, ""),
        (URGENT, group, "never queued"),
        (CHATLESS, "{}", ""),
        ("sendChatAction sendMessageDraft sendRichMessageDraft", group, "typing typing_sustained"),
        (
            "editMessageText setGameScore",
            r#"{"inline_message_id": "AgAA"}"#,
            "inline_message overall",
        ),
        (
            "sendMessage copyMessage sendMediaGroup",
            r#"{"chat_id": -7, "allow_paid_broadcast": "Yes"}"#,
            "chat group paid",
        ),
        (
            "forwardMessage copyMessages editMessageText",
            r#"{"chat_id": 7, "allow_paid_broadcast": true}"#,
            "chat overall",
        ),
        ("sendMessage", r#"{"chat_id": 7, "allow_paid_broadcast": false}"#, "chat overall"),
    ] {
        for method in methods.split_whitespace() {
            assert_eq!(price(&usual, method, json), expected, "{method} {json}");
        }
    }
}

#[test]
fn disputed_costs_are_low_by_default_and_high_when_cautious() {
    let (usual, cautious) = (profile(""), profile("cautious = true"));
    for (method, json, low, high) in [
        (
            "sendMediaGroup",
            r#"{"chat_id": 7, "media": [{}, {}, {}]}"#,
            "chat overall",
            "chat*3 overall*3",
        ),
        (
            "sendMediaGroup",
            r#"{"chat_id": 7, "media": "[{}, {}]"}"#,
            "chat overall",
            "chat*2 overall*2",
        ),
        (
            "sendMediaGroup",
            r#"{"chat_id": 7, "media": [1,2,3,4,5,6,7,8,9,10,11]}"#,
            "chat overall",
            "chat*10 overall*10",
        ),
        (
            "forwardMessages",
            r#"{"chat_id": 7, "message_ids": [1, 2]}"#,
            "chat overall",
            "chat*2 overall*2",
        ),
        (
            "copyMessages",
            r#"{"chat_id": 7, "message_ids": "none"}"#,
            "chat overall",
            "chat overall",
        ),
        ("deleteMessage", r#"{"chat_id": -7}"#, "overall", "chat group overall"),
        ("setMessageReaction", r#"{"chat_id": -7}"#, "overall", "chat group overall"),
    ] {
        assert_eq!([price(&usual, method, json), price(&cautious, method, json)], [low, high]);
    }
}

#[test]
fn the_limits_are_the_published_ones() {
    let profile = profile("");
    let limits: Vec<_> = profile
        .limits()
        .map(|(name, rule)| (name, rule.count(), rule.period().as_secs()))
        .collect();
    for published in [
        ("chat", 1, 1),
        ("group", 20, 60),
        ("overall", 30, 1),
        ("paid", 1000, 1),
        ("typing", 20, 5),
        ("typing_sustained", 40, 30),
    ] {
        assert!(limits.contains(&published), "{published:?}");
    }
}

#[test]
fn the_chat_is_found_however_telegram_would_find_it() {
    let profile = profile("");
    let charges = |url, json| call(&profile, url, json).unwrap().charges;
    let plain = charges("/bot1:a/sendMessage", r#"{"chat_id": -123}"#);
    for (url, json) in [
        ("/bot1:a/SENDMESSAGE", r#"{"chat_id": "-123"}"#),
        ("/bot1%3Aa/send%4Dessage", r#"{"chat_id": -123.0}"#),
        ("/bot1:a/sendMessage", r#"{"chat_id": "-0123abc"}"#),
        ("/bot1:a/sendMessage?chat_id=-123&chat_id=5", r#"{"chat_id": 6}"#),
        ("/bot1:a/sendMessage?text=x&chat%5Fid=%2D123", ""),
        ("/bot1:a/?method=sendMessage", r#"{"chat_id": -123}"#),
        ("/bot1:a/", r#"{"method": "sendMessage", "chat_id": -123}"#),
    ] {
        assert_eq!(charges(url, json), plain, "{url} {json}");
    }
    assert_ne!(charges("/bot1:a/test/sendMessage", r#"{"chat_id": -123}"#), plain);
    assert_eq!(charges("/bot1:a/test/sendMessage", r#"{"chat_id": -123}"#).len(), 3);
}

#[test]
fn only_telegrams_paths_are_known() {
    let profile = profile("");
    for url in [
        "/file/bot1:a/photos/1.jpg",
        "/file/bot1%3Aa/photos%2F1.jpg",
        "/file/bot1:a/test/photos/1.jpg",
    ] {
        assert!(
            call(&profile, url, "").is_some_and(|call| !call.queued && call.safe_to_repeat),
            "{url}"
        );
    }
    for url in [
        "/",
        "/sendMessage",
        "/bot1:a",
        "/file/bot1:a/../../bot1:a/sendMessage",
        "/file/bot1:a/%2e%2e/x",
    ] {
        assert!(call(&profile, url, "").is_none(), "{url}");
    }
}
