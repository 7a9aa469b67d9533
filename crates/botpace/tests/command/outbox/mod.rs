mod api;
mod backup;
mod commands;
mod crashes;
mod hosted_postgres;
mod losses;
mod postgres;
mod queueing;
