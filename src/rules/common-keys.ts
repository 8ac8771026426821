export const BRAKE_KEY = "weir:brake";

/** A rule may name `global` more than once, and a shard adds its number. */
const COMMON_KEY = new RegExp(`^(global(\\|global)*|${BRAKE_KEY})(:\\d+)?$`);

/** Whether a key counts everybody together, as `global`, the brake and their shards do. */
export const isCommonKey = (key: string): boolean => COMMON_KEY.test(key);
