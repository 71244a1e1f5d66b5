"""The colours that plots and workbooks share, without loading a plotting library."""

GRID = "#EBEBEB"

# Okabe and Ito's colours without their yellow, then some of Paul Tol's muted ones.
BLUE, VERMILION, GREEN, PINK, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
INDIGO, WINE, OLIVE = "#332288", "#882255", "#999933"
PALETTE = (BLUE, VERMILION, GREEN, PINK, ORANGE, SKY, INDIGO, WINE, OLIVE)
