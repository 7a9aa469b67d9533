mod api;
mod commands;
mod crashes;
mod postgres;
mod queueing;
