"""Makes objects.root. It needs PyROOT, since uproot cannot write these classes."""

from array import array


def make():
    import ROOT

    def doubles(*numbers):
        return array("d", numbers)

    file = ROOT.TFile("objects.root", "RECREATE", "", 109)
    ROOT.TVectorD(3, doubles(1, 2, 3)).Write("vector")
    ROOT.TMatrixD(2, 3, doubles(1, 2, 3, 4, 5, 6)).Write("matrix")
    ROOT.TMatrixDSym(3, doubles(4, 1, 2, 1, 5, 3, 2, 3, 6)).Write("symmetric")
    x, y = doubles(1, 2, 4), doubles(5, 6, 7)
    ROOT.TGraph(3, x, y).Write("bare_graph")
    ROOT.TGraphErrors(3, x, y, doubles(0, 0, 0), doubles(0.1, 0.2, 0.3)).Write("graph")
    half = doubles(0.5, 0.5, 1.5)
    ROOT.TGraphAsymmErrors(3, x, y, half, half, doubles(1, 1, 1), doubles(7, 7, 7)).Write("uneven")

    polygons = ROOT.TH2Poly("polygons", "", 0, 3, 0, 2)
    polygons.AddBin(ROOT.TGraph(4, doubles(0, 0, 1, 1), doubles(0, 2, 2, 0)))
    polygons.AddBin(ROOT.TGraph(4, doubles(1, 1, 3, 3), doubles(0, 1, 1, 0)))
    polygons.Sumw2()
    for place, weight in [(0.5, 3), (0.5, 4), (2, 2)]:
        polygons.Fill(place, 0.5, weight)
    polygons.Write()

    cube = ROOT.TH3D("cube", "", 2, 0, 2, 3, 0, 3, 2, 0, 2)
    cube.Fill(1.5, 2.5, 0.5, 3.0)
    cube.Write()
    profile = ROOT.TProfile("profile", "", 1, 0, 1)
    for height in (1, 3):
        profile.Fill(0.5, height)
    profile.Write()

    counts = ROOT.TH1F("counts", "", 2, 0, 2)
    for place in (-1, 0.5, 0.5, 1.5, 7, 7):
        counts.Fill(place)
    inner, outer = ROOT.TObjArray(), ROOT.TList()
    inner.SetName("inner")
    inner.Add(counts)
    outer.Add(inner)
    file.mkdir("folder").cd()
    outer.Write("list", ROOT.TObject.kSingleKey)
    file.Close()


if __name__ == "__main__":
    make()
