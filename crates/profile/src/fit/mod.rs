//! Makes a call's text fit the platform's messages: checks it, splits it, or joins it with others.

mod cutter;
mod digest;
mod editing;
mod fitter;
mod markdown;
mod rules;
mod spans;

pub use self::cutter::{Cut, Cutter};
pub use self::editing::{Change, Editing, Target};
pub use self::fitter::Fitter;
pub use self::rules::{TextFault, TextField, TextRules};
