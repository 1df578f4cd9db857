/** The longest line or CSV record. The largest Wikidata entities take a few megabytes. */
export const MAX_LINE_BYTES = 64e6;
/** A JSON document is parsed whole, so it must fit a JavaScript string with room to spare. */
export const MAX_JSON_BYTES = 256e6;
/** The deepest nesting of a HowNet definition. */
export const MAX_NESTING = 100;
/** Graph dumps shrink by 3 to 50 times. A file that grows by more than this, once it is large, is no dump. */
export const MAX_EXPANSION = 500;
export const EXPANSION_CHECKED_FROM_BYTES = 256e6;
