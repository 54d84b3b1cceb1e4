// The default ids are hashes of module names, and one of those names holds the checkout's absolute path.
module.exports = { optimization: { moduleIds: "natural" } };
