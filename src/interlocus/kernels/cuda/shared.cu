// What the kernels agree on. `search/scan/gpu.py` defines ORDER, MEASURED, and WANTED, which is the screens as bits.
//
// A SNP is a row of steps, each of 256 slots. A slot holds a sample's call, or 0; `search/scan/gpu_layout.py` says whose.
// A step is four pieces of 16 bytes: the low bits of 128 slots, their high bits, and the same for the other 128.

enum { INTERACTION, JOINT, GAIN, K2, MDR, PRODUCT, SCREENS };
constexpr int LOWER_ORDER_TERMS = ORDER == 2 ? 5 : 19;

__device__ constexpr bool wants(int screen) { return WANTED >> screen & 1; }

// The steps before `split` give a cell's first tally, and the others its second: controls and cases, or a count and a
// sum of levels. Before each of the others, the counters are multiplied by its factor.
struct Slots {
    const int* factors;
    int steps, split;  // both even
    int shift;  // the bits of the second tally, where one counter holds both
    int empty[2];  // what the slots with no sample would add to each tally
    float totals[2];
    float squares, error;  // of a measured trait, in levels: its sum of squares, and the length of the rounding errors
};

// One SNP by itself: for each genotype, its odds over the study's, or its mean. `strength` is the fit's length.
struct __align__(16) Fit {
    float effects[3], strength;
};

// By genotype, and then in the samples that lack a call. For a measured trait, the last is their sum of squares.
struct __align__(16) Snp {
    float tallies[2][4];
    Fit by_genotype, by_allele;
};

// The sets whose first, row and column are positions in these ranges. Pairs have no first. The pointers are to `start`.
enum { FIRST, ROW, COLUMN };
struct Box {
    const uint4* pieces[3];
    const Snp* snps[3];
    Snp* within;  // of triples: [first, its genotype, the rows and then the columns]
    int start[3], stop[3];

    __device__ int size(int side) const { return stop[side] - start[side]; }
};

// For each screen, a set is of interest if its value + slope x its allowance reaches `least`. The allowance is its
// absent genotypes; or for a measured trait, less than 0 by its degrees of freedom past the first.
struct Cuts {
    struct { float least, slope; } of[SCREENS];

    __device__ bool reached(int screen, float value, float allowance) const {
        return wants(screen) && !(value < of[screen].least - of[screen].slope * allowance);  // so NaN reaches it
    }
};

// A word is 64 slots, with their low bits in x and z, and their high bits in y and w.
__device__ __forceinline__ uint4 word_at(const uint4* pieces, int place) {
    const uint2* low = (const uint2*)pieces + place / 2 * 4 + place % 2;
    return {low[0].x, low[2].x, low[0].y, low[2].y};
}

__device__ __forceinline__ uint2 having(uint4 word, int call) {
    unsigned low = call & 1 ? 0 : ~0u, high = call & 2 ? 0 : ~0u;
    return {(word.x ^ low) & (word.y ^ high), (word.z ^ low) & (word.w ^ high)};
}

__device__ __forceinline__ uint2 both(uint2 some, uint2 others) { return {some.x & others.x, some.y & others.y}; }

__device__ __forceinline__ int members(uint2 slots) { return __popc(slots.x) + __popc(slots.y); }

// A place in a list, or -1 if there is no room. Counting stops a little past the room, so it cannot wrap.
__device__ __forceinline__ int claim(int* count, int room) {
    int place = *(volatile int*)count <= room ? atomicAdd(count, 1) : room;
    return place < room ? place : -1;
}
