mod api;
mod commands;
mod crashes;
mod queueing;
