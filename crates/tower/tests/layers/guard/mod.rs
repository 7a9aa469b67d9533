//! `Guard` in front of an API that does as each request says.

mod features;
mod pachca;
mod reasonspace;
mod rig;
mod spelling;
