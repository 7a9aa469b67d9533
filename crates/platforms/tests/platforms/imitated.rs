//! Makes calls to a platform's imitation, with no pacing.

use botpace_core::Time;
use botpace_platforms::Platform;
use botpace_profile::{
    BodyPiece, Fields, Fitter, ImitatedCall, Imitation, ImitationStep, Keep, Post, Profile,
};
use serde_json::{Value, json};

pub(crate) struct Imitated {
    platform: Platform,
    profile: Profile,
    imitation: Box<dyn Imitation>,
}

impl Imitated {
    pub(crate) fn new(platform: Platform) -> Self {
        Self { platform, profile: platform.profile().unwrap(), imitation: platform.imitation() }
    }

    pub(crate) fn fitter(&self) -> Fitter<'_> {
        Fitter::new(&self.profile, self.platform.dialect())
    }

    /// The calls that go in place of a send, which must need some.
    pub(crate) fn parts(&self, send: &Post) -> Vec<Post> {
        self.fitter().parts_of_send(send).unwrap().unwrap()
    }

    pub(crate) fn inject(&mut self, event: Value) -> Result<(), String> {
        self.imitation.inject(event, Time::EPOCH)
    }

    pub(crate) fn last_message(&self) -> Value {
        self.imitation.messages().pop().unwrap()
    }

    pub(crate) fn answer(&mut self, post: &Post) -> Value {
        let (head, pieces) = post.to_request(7).unwrap().into_parts();
        let bytes = |piece| if let BodyPiece::Bytes(bytes) = piece { bytes } else { "file".into() };
        let body: Vec<u8> = pieces.into_iter().flat_map(bytes).collect();
        let names = self.profile.body_fields();
        let fields =
            Fields::from_slice(&head.headers, &body, names, Keep::Everything, u64::MAX).unwrap();
        let call = self.profile.classify(&head, &fields).unwrap();
        match self.imitation.answer(&ImitatedCall {
            call: &call,
            head: &head,
            fields: &fields,
            now: Time::EPOCH,
        }) {
            ImitationStep::Answer(response) => serde_json::from_slice(response.body()).unwrap(),
            _ => panic!("a long poll"),
        }
    }
}

pub(crate) fn post(line: &str, fields: Value) -> Post {
    let (mut post, (method, target)) = (Post::default(), line.split_once(' ').unwrap());
    (post.method, post.target, post.fields) = (method.to_owned(), target.to_owned(), fields);
    post.headers.push(("authorization".to_owned(), "Bearer xoxb-a".to_owned()));
    post
}

pub(crate) fn telegram(method: &str, mut fields: Value) -> Post {
    fields["chat_id"] = 7.into();
    post(&format!("POST /bot1:a/{method}"), fields)
}

pub(crate) fn marked_up(mode: &str, text: &str) -> Post {
    telegram("sendMessage", json!({ "text": text, "parse_mode": mode }))
}

/// A message's text, and then each entity as `kind offset+length` with its URL or language.
pub(crate) fn described(message: &Value) -> String {
    let entities = message["entities"].as_array().into_iter().flatten().map(|it| {
        let detail =
            ["url", "language", "custom_emoji_id"].into_iter().find_map(|name| it[name].as_str());
        let (kind, detail) = (it["type"].as_str().unwrap(), detail.map(|it| format!(" {it}")));
        format!(" | {kind} {}+{}{}", it["offset"], it["length"], detail.unwrap_or_default())
    });
    format!("{}{}", message["text"].as_str().unwrap(), String::from_iter(entities))
}
