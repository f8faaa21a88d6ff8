// Precedes every kernel file. A build that defines WIDTH (1, 2, 4, 8 or 16) gets vectors of it.

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)

#ifdef WIDTH
#if WIDTH == 1
typedef uint uintN;
typedef float floatN;
#define as_uintN as_uint
#else
typedef JOIN(uint, WIDTH) uintN;
typedef JOIN(float, WIDTH) floatN;
#define as_uintN JOIN(as_uint, WIDTH)
#endif

#define SUM_1(v) (v)
#define SUM_2(v) ((v).x + (v).y)
#define SUM_4(v) SUM_2((v).lo + (v).hi)
#define SUM_8(v) SUM_4((v).lo + (v).hi)
#define SUM_16(v) SUM_8((v).lo + (v).hi)
#define SUM_LANES(v) JOIN(SUM_, WIDTH)(v)
#endif

#line 1
