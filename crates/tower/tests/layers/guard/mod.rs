//! `Guard` in front of an API that does as each request says.

mod browsers;
mod features;
mod grants;
mod pachca;
mod reasonspace;
mod rig;
mod spelling;
